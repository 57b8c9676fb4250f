"""Tests use the public interface: none imports, reads or patches a private name."""

import ast
import re

import pytest

from tests.servers import ROOT

# Public by the conventions of `namedtuple` and IPython, despite the underscore.
PUBLIC_NAMES = {"_asdict", "_fields", "_make", "_replace", "_repr_html_"}
PATCH_FUNCTION = re.compile(r"\b((get|set|del|has)attr|patch|patch\.object)$")


def iter_accessed_names(node):
    """Yield the dotted names that the AST `node` imports, accesses, or looks up by a string."""
    match node:
        case ast.Attribute(value=ast.Name(id="self")):
            return
        case ast.Attribute(attr=name) | ast.alias(name=name) | ast.ImportFrom(module=str(name)):
            yield name
        case ast.Call(func=function, args=arguments) if PATCH_FUNCTION.search(
            ast.unparse(function)
        ):
            yield from (str(arg.value) for arg in arguments[:2] if isinstance(arg, ast.Constant))


def find_private_names(source):
    """Return the line number and the name of each private access in the Python `source`."""
    return [
        (node.lineno, name)
        for node in ast.walk(ast.parse(source))
        for dotted_name in iter_accessed_names(node)
        for name in dotted_name.split(".")
        if re.match(r"_(?!_\w+__$)", name) and name not in PUBLIC_NAMES
    ]


@pytest.mark.parametrize(
    "source",
    [
        "module._name",
        "from module import _name",
        "from package._name import value",
        "monkeypatch.setattr(module, '_name', 0)",
        "monkeypatch.setattr('package.module._name', 0)",
        "getattr(module, '_name')",
    ],
)
def test_each_form_of_private_access_is_detected(source):
    assert find_private_names(source) == [(1, "_name")]


def test_no_test_accesses_a_private_name():
    violations = [
        f"{path.relative_to(ROOT)}:{line_number}: {name}"
        for path in sorted((ROOT / "tests").rglob("*.py"))
        for line_number, name in find_private_names(path.read_text("utf-8"))
    ]
    assert not violations

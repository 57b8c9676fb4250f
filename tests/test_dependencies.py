"""pyproject.toml declares what the source imports, and nothing else."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.servers import ROOT

PACKAGES = {"geometry", "dashboard"}
NOT_IMPORTED = {"gunicorn"}  # the Procfile runs it


def iter_imported_modules():
    for path in (path for package in PACKAGES for path in (ROOT / package).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module


def test_imports_and_declarations_agree():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    lines = [*project["dependencies"], *project["optional-dependencies"]["experiment"]]
    declared = {canonicalize_name(Requirement(line).name) for line in lines}
    modules = {name.partition(".")[0] for name in iter_imported_modules()}
    providers = packages_distributions()
    imported = {
        canonicalize_name(providers.get(module, [module])[0])
        for module in modules - PACKAGES - sys.stdlib_module_names
    }
    assert imported == declared - NOT_IMPORTED

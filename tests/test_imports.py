"""The dependency order: each layer may import only the layers listed before it."""

import ast
from graphlib import TopologicalSorter

import pytest

from tests.servers import ROOT

LAYERS = [
    "geometry.base",
    "geometry.shapes",
    "geometry.families",
    "geometry.formulas",
    "geometry.evidence",
    "geometry.evidence.drawn",
    "geometry.evidence.quadrature",
    "geometry.evidence.spec",
    "geometry.comparison",
    "geometry.scene",
    "geometry.editing",
    "geometry.files",
    "geometry.results",
    "geometry.explain",
    "geometry.experiment",
    "geometry",
    "dashboard.figures",
    "dashboard.writeup",
    "dashboard.report",
    "dashboard.server",
    "dashboard.pages",
    "dashboard.server.app",
    "dashboard.precompile",
    "dashboard.serving",
    "dashboard.cli",
    "dashboard",
]
MODULE_PATHS = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for package in ("geometry", "dashboard")
    for path in sorted((ROOT / package).rglob("*.py"))
}


def iter_imports(module):
    """Yield each project module that `module` imports, including local and type-only imports."""
    for node in ast.walk(ast.parse(MODULE_PATHS[module].read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name in MODULE_PATHS)
        elif isinstance(node, ast.ImportFrom) and node.module in MODULE_PATHS:
            for alias in node.names:
                submodule = f"{node.module}.{alias.name}"
                yield submodule if submodule in MODULE_PATHS else node.module


def get_layer_index(module):
    return LAYERS.index(
        max((layer for layer in LAYERS if f"{module}.".startswith(f"{layer}.")), key=len)
    )


@pytest.mark.parametrize("name", LAYERS)
def test_no_layer_imports_a_later_layer(name):
    modules = [module for module in MODULE_PATHS if LAYERS[get_layer_index(module)] == name]
    violations = [
        (module, imported)
        for module in modules
        for imported in iter_imports(module)
        if get_layer_index(imported) > get_layer_index(module)
    ]
    assert modules and not violations


@pytest.mark.parametrize("module", ["geometry.explain.estimates", "geometry.explain.charts.fits"])
def test_estimates_and_bands_import_no_engine(module):
    engines = "geometry.evidence.drawn", "geometry.evidence.quadrature"
    assert not [imported for imported in iter_imports(module) if imported.startswith(engines)]


def test_the_import_graph_is_acyclic():
    order = TopologicalSorter(
        {module: set(iter_imports(module)) for module in MODULE_PATHS}
    ).static_order()
    assert set(order) == set(MODULE_PATHS)

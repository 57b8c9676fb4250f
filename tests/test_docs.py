"""Run the examples in the docs. A comment after `print(…)` is its expected output."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from geometry import METHODS, Scene, load_scene
from geometry.comparison.model import Model
from geometry.formulas.source import Conditions, Constant, ModelSource, Parameter
from geometry.scene.data import Data
from tests.reference import rebuild
from tests.servers import ROOT
from tests.test_imports import LAYERS

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
CODE_BLOCK = re.compile(r"```(python|console|csv|json)\n(.*?)```", re.S)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if CODE_BLOCK.search(page.read_text("utf-8"))],
    ids=lambda page: page.name,
)
def test_examples_run_and_print_the_documented_output(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    text, namespace = page.read_text("utf-8"), {}
    for language, code in CODE_BLOCK.findall(text):
        if language == "csv":
            Path(re.search(r"as\s`(\w+\.csv)`", text)[1]).write_text(code)
        elif language == "json":
            Path("scene.json").write_text(code)
            assert load_scene("scene.json").version == json.loads(code)["version"]
        elif language == "console":
            for command in re.findall(r"^\$ (.*)", code, re.M):
                assert subprocess.run(command, shell=True, check=False).returncode == 0, command
        else:
            exec(code, namespace)
            expected = re.findall(r"^print\(.*\)  # (.*)", code, re.M)
            assert capsys.readouterr().out.splitlines()[: len(expected)] == expected


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_and_anchors_resolve(page):
    for file, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


def test_every_method_is_documented():
    assert all(
        f"| `{method}` |" in (ROOT / "docs/mathematics.md").read_text("utf-8") for method in METHODS
    )


@pytest.mark.parametrize(
    "record", [Scene, Conditions, Model, ModelSource, Parameter, Constant, Data]
)
def test_every_field_is_documented(record):
    text = (ROOT / "docs/formats.md").read_text("utf-8")
    assert not [name for name in record.model_fields if f"`{name}`" not in text]


def test_the_architecture_lists_the_layers_in_order():
    text = (ROOT / "docs/architecture.md").read_text("utf-8")
    directories = [layer.replace(".", "/") for layer in LAYERS if "." in layer]
    documented = re.findall(r"^\| `([\w/]+)/` \|", text, re.M)
    assert documented == [directory for directory in directories if (ROOT / directory).is_dir()]


@pytest.mark.parametrize(
    "name", ["task-point", "correlated-noise", "laws/plane-cauchy", "laws/plane-order"]
)
def test_reference_tables_can_be_rebuilt(name):
    table = rebuild.REFERENCE_DIRECTORY / f"{name}.csv"
    frame = rebuild.rebuild_table(table, slice(1, 2))
    assert {"cost_exact_1", "cost_exact_2"} <= set(frame)
    assert rebuild.compute_max_difference(frame, table) < 1e-8
    fits = frame.filter(regex="^fit")
    assert fits.equals(pd.read_csv(table).loc[fits.index, fits.columns])

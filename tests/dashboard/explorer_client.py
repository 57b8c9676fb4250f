"""Drive the explorer without a browser: apply edits, send requests and parse the replies."""

import base64
import io
import math
from functools import cache

import pandas as pd
from bs4 import BeautifulSoup
from pydantic import TypeAdapter

from dashboard.pages.explorer.edits import AnyEdit, apply_edit
from dashboard.pages.explorer.frame.lists import render_all_forms
from dashboard.pages.explorer.view_state import ViewState
from dashboard.server.app import create_app
from geometry import Scene

_EDIT_ADAPTER = TypeAdapter(AnyEdit)

TABS = ["fits", "maps", "terms", "winner", "why", "trust", "observer", "data"]
PARTS = ["verdict", "warnings", "complexity", "evidence", "numbers", "estimates", "n"]
PARTS += ["changes", "sweep", "scorecard", "observer", "data"]
TABLES = ["results", "what-if", "evidence", "posterior", "lpr-against-n", "robustness"]
TABLES += ["scorecard", "maps"]
EXPORTS = [*(f"{name}.csv" for name in TABLES), "maps.npz", "figure.svg", "report.html", "texts"]


# Edits, applied without HTTP. `model` is the model's zero-based colour index.


def edit_scene(scene, op, **fields):
    """Return `scene` after the edit `op` with `fields`."""
    return apply_edit(_EDIT_ADAPTER.validate_python({"op": op} | fields), scene)


def type_inputs(scene, texts, model=None):
    """Return `scene` after typing `texts`, a mapping from input name to text, in order."""
    for name, text in texts.items():
        scene = edit_scene(scene, "type", name=name, text=text, model=model)
    return scene


def type_data(scene, *texts):
    """Return `scene` after typing `texts` in the data inputs, one per condition."""
    return type_inputs(scene, {f"data.{index}": text for index, text in enumerate(texts)})


def open_table(scene, table, rows, shared=False):
    """Return `scene` with the encoded `table` as its data, as the Open dialog does."""
    scene = edit_scene(scene, "table", table=table, family=scene.noise.name, rows=rows)
    return edit_scene(scene, "reread", table=table, shared=True) if shared else scene


# Requests, through HTTP.


@cache
def get_client():
    server = create_app().server
    server.config["DEADLINE_SECONDS"] = math.inf  # or replies would depend on the machine's load
    return server.test_client()


def call_api(name, /, **body):
    """POST `body` to the endpoint `name`, assert status 200, and return the JSON reply."""
    if isinstance(body.get("scene"), Scene):
        body["scene"] = body["scene"].to_dict()
    response = get_client().post(f"/api/{name}", json=body)
    assert response.status_code == 200
    return response.json


def request_frame(scene, op=None, tab="maps", **edit):
    edit = {"op": op} | edit if op else None
    return call_api("frame", scene=scene, edit=edit, shown={"tab": tab}, size=16)


def request_part(scene, name, table=None, **shown):
    return parse_reply(call_api("part", scene=scene, part=name, table=table, shown=shown))


def request_export(scene, what, table=None):
    return call_api("export", scene=scene, what=what, table=table, base="http://localhost/")


def request_hover(scene, at):
    """Return the tooltip's values at the point `at`, by label."""
    return {
        name: value
        for name, (value,) in parse_rows(parse_reply(call_api("hover", scene=scene, at=at))).items()
    }


# Reply parsers.


def parse_html(markup):
    return BeautifulSoup(markup, "html.parser")


def parse_reply(reply):
    """Parse a reply's HTML fragments, each wrapped in a div with the id of its target."""
    assert "error" not in reply, reply["error"]
    return parse_html(
        "".join(
            f'<div id="{element_id}">{fragment}</div>'
            for element_id, fragment in reply["html"].items()
        )
    )


def render_scene_lists(scene, model=0):
    """Return the parsed lists of models and data, with `model` active."""
    return parse_reply({"html": render_all_forms(scene, ViewState(model=model), False)})


def get_text(node, selector=None):
    """Return the whitespace-normalised text of `node`, or of its first match of `selector`."""
    return " ".join((node.select_one(selector) if selector else node).text.split())


def parse_rows(table):
    """Return a mapping from each row's first cell to its other cells, as text."""
    cells = ([*map(get_text, row.select("th, td"))] for row in table.select("tr"))
    return {name: values for name, *values in cells}


def read_inputs(node):
    """Return the value of each text input, textarea and select in `node`, by name."""
    values = {
        element["name"]: element["value"] for element in node.select("input[name]:not([type])")
    }
    values |= {element["name"]: element.text.strip() for element in node.select("textarea[name]")}
    selected = node.select("select[name] [selected]")
    return values | {option.find_parent("select")["name"]: option["value"] for option in selected}


def parse_float(text):
    return float(text.replace(",", "").replace("−", "-").removesuffix("%"))


def parse_floats(cells):
    return [*map(parse_float, cells)]


def decode_content(reply):
    assert "content" in reply, reply["error"]
    return base64.b64decode(reply["content"])


def decode_csv(reply):
    return pd.read_csv(io.BytesIO(decode_content(reply)))

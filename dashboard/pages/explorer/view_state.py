"""The explorer's view state, which is separate from the scene, its glossary and macro rendering."""

import math
import tomllib
from pathlib import Path
from typing import Annotated, Any

from markupsafe import Markup
from pydantic import Field

from dashboard.figures.markup import render_chart, render_legend
from dashboard.figures.templates import TEMPLATES
from geometry import METHODS, Scene
from geometry.base.formatting import format_list, format_number
from geometry.base.record import Label, Record
from geometry.comparison.quantities import get_quantities, get_quantity
from geometry.evidence.fia import TERM_NAMES
from geometry.explain.charts.transects import Direction
from geometry.formulas.source import PLANE_CONDITIONS

# The label of each pane, for the tabs that have several panes.
PANES = {
    "why": {
        "evidence": "Evidence",
        "numbers": "Term by term",
        "estimates": "Estimates",
        "n": "Against N",
    },
    "trust": {"robustness": "Robustness", "scorecard": "Scorecard", "observer": "Observer"},
}

TERMS = tomllib.loads(Path(__file__).with_name("terms.toml").read_text("utf-8"))


def describe_quantity(name: str) -> str:
    """Return the tooltip text for the map of the quantity `name`."""
    definitions = [text for term, text in TERMS.items() if name.rstrip("_123456") == term]
    method = METHODS.get(name.removeprefix("relative_").partition("_")[2].rstrip("_123456"))
    parts = [
        *definitions,
        TERMS["LPR"] if "lpr" in name or "error" in name else "",
        method.summary if method else "",
    ]
    return " ".join(filter(None, parts)) or get_quantity(name).group


class ViewState(Record):
    """The selected tab, the active model and the display options.

    ``tab`` names a tab, a pane, or a quantity to map alone. ``model`` is the active model's
    0-based colour index.
    """

    tab: Label = "maps"
    model: Annotated[int, Field(ge=0)] = 0
    full: Label = ""  # the id of the chart that fills the window
    boxed: bool = False  # whether the active model shows its rotation and scale handles
    ellipses: bool = False
    more: bool = False  # whether menus list the uncommon methods and quantities
    direction: Direction = "models"  # of the evidence chart's transect
    against: Label = ""  # the setting that the robustness chart varies

    def restrict_to_scene(self, scene: Scene) -> "ViewState":
        """Return a copy whose tab and model exist in `scene`, falling back to defaults."""
        tab = next(iter(PANES.get(self.tab, [self.tab])))
        valid_tabs = {
            *list_tabs(scene),
            *get_quantities(len(scene.models)),
            *PANES["why"],
            *PANES["trust"],
        }
        model = self.model if self.model in scene.colours else scene.colours[0]
        return self.model_copy(update={"tab": tab if tab in valid_tabs else "maps", "model": model})

    @property
    def top_tab(self) -> str:
        """The top-level tab that contains `tab`."""
        groups: dict[str, Any] = PANES | {"terms": TERM_NAMES}
        return next((tab for tab, subtabs in groups.items() if self.tab in subtabs), self.tab)

    def list_map_names(self, scene: Scene) -> tuple[str, ...]:
        """Return the names of the quantities that the selected tab maps, if any."""
        if self.tab in ("maps", "terms"):
            names = scene.panels if self.tab == "maps" else TERM_NAMES[1:]
            enlarged = (name for index, name in enumerate(names) if self.full == f"map-{index}")
            return tuple(enlarged) or names
        return (self.tab,) if self.tab in get_quantities() else ()


def list_tabs(scene: Scene) -> dict[str, str]:
    """Return the label of each tab that is available for `scene`, keyed by tab name."""
    has_fits = scene.conditions != PLANE_CONDITIONS and len(scene.conditions) > 1
    tabs = {
        "fits": "Fits" * has_fits,
        "maps": "Exact and FIA",
        "terms": "Terms",
        "winner": "Who wins",
    }
    tabs |= {"why": "Why", "trust": "Trust", "data": "Data" * bool(scene.data)}
    return {name: label for name, label in tabs.items() if label}


def _format_signed(value: float, digits: int = 2) -> str:
    if math.isnan(value):
        return "–"
    magnitude = format_number(abs(value), f".{digits}f" if abs(value) < 1000 else ",.0f")
    return "−+"[bool(value > 0)] + magnitude if round(value, digits) else "0"


TEMPLATES.globals |= {"TERMS": TERMS, "METHODS": METHODS, "TERM_NAMES": TERM_NAMES}
TEMPLATES.filters |= {
    "chart": render_chart,
    "key": render_legend,
    "listed": format_list,
    "signed": _format_signed,
}


def render_macro(template: str, macro: str, **values: Any) -> Markup:
    """Render a macro from one of the explorer's templates.

    Parameters
    ----------
    template : str
        The template's path under pages/explorer, without ``.html``.
    macro : str
        The macro's name.
    **values
        The macro's arguments.

    Returns
    -------
    Markup
    """
    return getattr(TEMPLATES.get_template(f"pages/explorer/{template}.html").module, macro)(
        **values
    )

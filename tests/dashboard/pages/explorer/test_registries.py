"""One registry entry makes a method, a map or a count family available in every output."""

import numpy as np
import pytest

from geometry import METHODS, compare, evaluate, load_scene, to_link
from geometry.base.cache import clear_cache
from geometry.comparison.methods import Method
from geometry.comparison.quantities import MAPS, Quantity
from geometry.families import FAMILIES
from geometry.families.beta_factors import Odds
from geometry.families.counts import CountFamily, CountText
from tests.dashboard.explorer_client import (
    PARTS,
    decode_content,
    decode_csv,
    edit_scene,
    get_text,
    open_table,
    parse_html,
    parse_reply,
    request_export,
    request_frame,
    request_hover,
    request_part,
    type_data,
    type_inputs,
)
from tests.geometry.closed_forms import PROBE, SCENE, N
from tests.studies import encode_table


@pytest.fixture(autouse=True)
def shorten_reports_and_clear_cache(set_limits):
    set_limits(report_seconds=0.1)
    yield
    clear_cache()


def export_report(scene):
    page = parse_html(decode_content(request_export(scene, "report.html")))
    assert load_scene(page.select_one("#scene")["href"]) == scene
    return page


def test_a_registered_method_appears_in_every_output(monkeypatch):
    def compute_cost(model):
        return model.terms.misfit + 3 * model.dimension

    toy = Method("Toy", "Three nats each.", compute_cost, "#123456", (9, 9), is_common=True)
    monkeypatch.setitem(METHODS, "toy", toy)

    assert parse_reply(request_frame(SCENE)).select("[name='boundary.toy']")
    boundary_scene, map_scene = (
        type_inputs(SCENE, texts) for texts in ({"boundary.toy": "true"}, {"panel.0": "lpr_toy"})
    )
    assert parse_reply(request_frame(boundary_scene)).select(
        ".map path[stroke='#123456'][stroke-dasharray='9 9']"
    )
    assert (
        "Three nats each."
        in parse_reply(request_frame(map_scene)).select_one(".map .term")["data-tip"]
    )
    expected = compare(SCENE, PROBE).lpr("ml") + 3
    assert request_hover(map_scene, PROBE)["Toy LPR"] == f"{expected:.4g} nats"
    assert all("Toy" in get_text(request_part(SCENE, name)) for name in ("n", "scorecard"))
    assert decode_csv(request_export(SCENE, "lpr-against-n.csv")).set_index("n")["lpr_toy"][
        N
    ] == pytest.approx(expected)
    assert b"Toy" in decode_content(request_export(boundary_scene, "figure.svg"))
    assert "#v4." in export_report(boundary_scene).select_one("#scene")["href"]


def test_a_registered_map_appears_in_every_output(monkeypatch):
    toy = Quantity("Toys", "Twice for {first}", "lpr", lambda costs: 2 * costs.lpr())
    monkeypatch.setitem(MAPS, "twice", toy)

    reply = request_frame(SCENE, "type", name="panel.1", text="twice")
    assert reply["fragment"].startswith("#v4.")
    assert get_text(parse_reply(reply), ".map[data-name=twice] .term") == "Twice for A"
    assert parse_reply(request_frame(SCENE, tab="twice")).select(".map[data-name=twice] canvas")
    scene = load_scene(reply["scene"])
    maps = decode_csv(request_export(scene, "maps.csv"))
    np.testing.assert_allclose(maps["twice"], 2 * maps["lpr_exact"], atol=1e-8)
    assert b"Twice for A" in decode_content(request_export(scene, "figure.svg"))
    assert "#v4." in export_report(scene).select_one("#scene")["href"]


class Coins(CountFamily):
    """The binomial family with different labels, so that its expected verdicts are known."""

    text = CountText(
        label="Coin tosses",
        description="two coins’ shares of heads",
        mean_noun="share of heads",
        size_noun="tosses",
        example="7 of 10",
        domain_constraint="the means are shares of heads",
        count_separator="heads in",
    )
    max_n, is_bounded = 1000, True

    family: str = "coins"

    @property
    def odds(self):
        return tuple(Odds(cell, (cell + self.conditions,)) for cell in range(self.conditions))


def test_a_registered_count_family_appears_in_every_output(monkeypatch):
    monkeypatch.setitem(FAMILIES, "coins", Coins())

    rates = load_scene("rates")
    reply = request_frame(rates, "family", name="coins")
    assert get_text(parse_reply(reply), "#family [selected]") == "Coin tosses"
    coins = load_scene(reply["fragment"])
    assert "1,000" in request_frame(coins, "type", name="n", text="1001")["error"]["reason"]

    expected = evaluate(type_data(rates, "9 of 20", "21 of 28")).frame["log_bayes_factor"][0]
    table_scene = open_table(coins, encode_table(b"x,y,a,b\n9,21,20,28", n="a,b"), "repeats")
    for scene in type_data(coins, "9 of 20", "21 of 28"), table_scene:
        scene = load_scene(to_link(scene))
        assert decode_csv(request_export(scene, "results.csv"))["log_bayes_factor"][
            0
        ] == pytest.approx(expected)
    part_texts = {name: get_text(request_part(scene, name)) for name in PARTS}
    assert "9 heads in 20" in part_texts["verdict"] and "9 heads in 20" in part_texts["data"]
    page = export_report(scene)
    assert "9 heads in 20" in get_text(page, ".read") and Coins.text.description in get_text(
        page, "#methods"
    )

    study = edit_scene(load_scene("murdock"), "family", name="coins")
    assert "heads in 100" in get_text(request_part(study, "numbers"))

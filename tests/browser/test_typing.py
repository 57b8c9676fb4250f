"""Typing with a pause after every key ends in the same scene as pasting."""

import random

import pytest
from playwright.sync_api import expect

from geometry import load_scene

# The page debounces input by 500 ms. With a delay of 0, it sends every keystroke.
DISABLE_DEBOUNCE_JS = """() => {
  const schedule = (window.directSetTimeout ??= setTimeout.bind(window));
  window.setTimeout = (callback, delay) => schedule(callback, delay === 500 ? 0 : delay);
}"""

# Each preset's fields, as (name, model, candidate texts). Every text has a prefix that parses to
# a different value, or that is valid although the full text is not.
FIELDS_BY_PRESET = {
    "razor": [
        ("chance", 1, ["0.5%", "1/20"]),
        ("name", 0, ["Line 2", "Disc"]),
        ("shape.at", 0, ["1, 0.25", "1, 2x"]),
        ("n", "", ["1e2", "12x"]),
        ("sigma", "", ["2, 1", "0.25"]),
        ("rho", "", ["0.25", "0.5.1"]),
        ("view.x", "", ["-9, 15"]),
        ("data.0", "", ["90e-2", "1, n=25"]),
    ],
    "recall": [
        ("y", 0, ["1/(1+b)^t", "(1+b)^-t"]),
        ("value.b", 1, ["12e-1", "4/2"]),
        ("low.t", 1, ["0.1/2", "0.05x"]),
        ("prior.t", 1, ["beta(2,3)"]),
    ],
}


def type_with_pauses(explorer, field, text):
    field.select_text()
    for key in text:
        explorer.page.keyboard.type(key)
        explorer.wait_for_edits()
    field.blur()
    explorer.wait_for_edits()


def paste_text(explorer, field, text):
    field.fill(text)
    field.blur()
    explorer.wait_for_edits()


@pytest.mark.parametrize("preset_name", FIELDS_BY_PRESET)
def test_typing_with_pauses_equals_pasting(visit, page, preset_name):
    explorer, generator = visit(preset_name, "numbers"), random.Random(7)
    page.evaluate(DISABLE_DEBOUNCE_JS)
    for name, model, texts in generator.sample(
        FIELDS_BY_PRESET[preset_name], len(FIELDS_BY_PRESET[preset_name])
    ):
        text, start_link = generator.choice(texts), explorer.link
        type_with_pauses(explorer, explorer.get_field(name, model), text)
        typed_link = explorer.link
        if typed_link != start_link:
            explorer.press("Control+z")
            assert explorer.link == start_link
        paste_text(explorer, explorer.get_field(name, model), text)
        assert explorer.link == typed_link, (name, text)
        explorer.get_field(name, model).press("Escape")  # discards rejected text


def test_slowly_typed_percentage_preserves_an_earlier_prior(visit, page):
    explorer = visit("razor", "numbers")
    explorer.type("chance", "60%", 0)
    explorer.reload()
    page.evaluate(DISABLE_DEBOUNCE_JS)
    type_with_pauses(explorer, explorer.get_field("chance", 1), "0.5%")
    assert explorer.scene.probabilities == pytest.approx([0.6, 0.005, 0.395])


def test_field_keeps_its_position_when_its_edit_removes_the_note(visit, page):
    explorer = visit("recall", "numbers")
    top = explorer.get_field("x", 0).bounding_box()["y"]
    explorer.type("x", "t/3", 0)
    expect(page.locator("#note")).to_have_count(0)
    assert explorer.get_field("x", 0).bounding_box()["y"] == pytest.approx(top, abs=1)


def test_rejected_formula_is_revalidated_on_each_keystroke_in_its_range(visit, page):
    explorer = visit("psychophysics", "numbers")
    explorer.fill_field("y", "sqrt(t - 0.5)", 0)
    page.evaluate(DISABLE_DEBOUNCE_JS)
    type_with_pauses(explorer, explorer.get_field("low.t", 0), "0.6-0.5")
    assert explorer.scene.models[0].source.y == load_scene("psychophysics").models[0].source.y
    expect(explorer.get_field("y", 0)).to_have_value("sqrt(t - 0.5)")
    expect(explorer.get_field_error("y", 0)).to_be_visible()
    type_with_pauses(explorer, explorer.get_field("low.t", 0), "0.65")
    assert explorer.scene.models[0].source.y == "sqrt(t - 0.5)"
    expect(page.locator(".problem:visible")).to_have_count(0)

"""The list of two to six models."""

import pytest
from playwright.sync_api import expect

from geometry import load_scene, verdict_at
from geometry.base.formatting import format_percent
from geometry.editing.model_list import add_model


def make_six_model_scene():
    return add_model(add_model(add_model(load_scene("razor"))))


def get_model_colours(page):
    script = "all => all.map(each => [each.textContent, getComputedStyle(each).color])"
    return dict(page.locator("#models .dot").evaluate_all(script))


def test_sixth_model_is_editable_and_is_the_maximum(explorer, page):
    panels = explorer.scene.panels
    expect(explorer.get_field("pair.0")).to_have_count(0)
    expect(explorer.get_button("Remove")).to_be_disabled()
    for _ in range(4):
        explorer.click_button("+ Add")
    expect(explorer.get_button("+ Add")).to_be_disabled()
    assert explorer.scene.panels == panels
    expect(page.locator("#model-5 .dot")).to_have_attribute("aria-pressed", "true")
    expect(page.locator("#form-5")).to_contain_text("A straight segment")
    explorer.fill_field("name", "Model 5", 5)
    expect(explorer.get_field_error("name", 5)).to_have_text("Another model has this name.")
    explorer.type("name", "Last", 5)
    explorer.type("shape.points", "0, -1\n0.5, -1.2", 5)
    explorer.drag_through((0.5, -1.2), (1, -1))
    explorer.type("chance", "1/2", 5)
    scene = explorer.scene
    assert scene.names[5] == "Last"
    assert scene.models[5].shape.points[1] == pytest.approx((1, -1), abs=0.03)
    assert scene.probabilities == pytest.approx([0.1] * 5 + [0.5])


def test_six_priors_typed_in_sequence_are_all_preserved(visit):
    explorer, texts = visit(make_six_model_scene()), ["30%", "25%", "20%", "12%", "8%", "5%"]
    with explorer.hold_requests():
        for model, text in enumerate(texts):
            explorer.get_field("chance", model).fill(text)
        explorer.get_field("chance", 5).blur()
    explorer.wait_for_edits()
    assert explorer.scene.probabilities == pytest.approx([0.3, 0.25, 0.2, 0.12, 0.08, 0.05])
    assert [explorer.get_field("chance", model).input_value() for model in range(6)] == texts


def test_any_pair_is_compared_and_each_model_has_its_posterior(visit, page):
    explorer = visit("razor")
    for side, model in ("pair.0", "3"), ("pair.1", "1"):
        with explorer.expect_scene_change():
            explorer.get_field(side).select_option(model)
    with explorer.expect_scene_change():
        explorer.click((0.3, -0.6))
    scene = explorer.scene
    assert scene.pair == (3, 1)
    expect(explorer.headline).to_contain_text("for Point over Disc")
    expected_texts = [*map(format_percent, verdict_at(scene, scene.probe).posteriors)]
    expect(page.locator(".posterior")).to_have_text(expected_texts)


def test_only_the_active_model_has_handles_and_it_stays_active_when_reordered(visit, page):
    explorer = visit("razor")
    before = get_model_colours(page)
    for model, count in (1, 2), (0, 1):
        page.keyboard.press(str(model + 1))
        expect(page.locator(f"[id^=handle-{model}]")).to_have_count(count)
        expect(page.locator(".handle")).to_have_count(count)
    explorer.click_button("Move down")
    assert explorer.scene.names == ("Line", "Point", "Disc")
    expect(page.locator("#models [aria-pressed=true]")).to_have_text("Point")
    assert get_model_colours(page) == before


def test_a_double_click_duplicates_one_model_or_removes_one(explorer):
    explorer.get_button("Duplicate").dblclick(delay=100)
    explorer.wait_for_edits()
    assert len(explorer.scene.models) == 3
    explorer.open_scene(make_six_model_scene())
    explorer.select_model(3)
    explorer.get_button("Remove").dblclick(delay=100)
    explorer.wait_for_edits()
    assert explorer.scene.names[3:] == ("Model 5", "Model 6")


def test_removal_discards_the_models_input_and_preserves_other_colours(visit, page):
    explorer = visit(make_six_model_scene())
    before, initial_colours = explorer.scene, get_model_colours(page)
    explorer.fill_field("shape.points", "nonsense", 3)
    explorer.click_button("Remove")
    assert explorer.scene.names == before.names[:3] + before.names[4:]
    assert get_model_colours(page).items() < initial_colours.items()
    explorer.click_button("+ Add")  # reuses the removed model's colour
    expect(explorer.get_field("shape.points", 3)).not_to_have_value("nonsense")
    for _ in range(2):
        explorer.press("Control+z")
    assert explorer.scene == before


def test_edits_queued_after_a_removal_apply_to_their_original_models(visit, page):
    explorer = visit(make_six_model_scene())
    explorer.select_model(3)
    with explorer.hold_requests():
        explorer.get_button("Remove").click()
        explorer.get_button("Remove").click()
        explorer.get_field("chance", 4).fill("60%")
        explorer.get_field("pair.0").select_option(label="Model 5")
        page.click("#model-4 .dot")
    explorer.wait_for_edits()
    assert explorer.scene.names[3:] == ("Model 5", "Model 6")
    assert explorer.scene.probabilities[3] == pytest.approx(0.6)
    assert explorer.scene.pair_names[0] == "Model 5"
    expect(page.locator("#models [aria-pressed=true]")).to_have_text("Model 5")


def test_form_is_inert_while_another_model_is_loading(visit, page):
    explorer, form = visit("psychophysics"), page.locator("#definition")
    with explorer.hold_requests():
        page.click("#model-1 .dot")
        expect(page.locator("#models .active .dot")).to_have_text("Fechner")
        expect(form).to_have_js_property("inert", True)
    explorer.wait_for_edits()
    explorer.type("name", "Mine", 1)
    with explorer.hold_requests():
        explorer.get_button("+ Add").click()
        expect(form).to_have_js_property("inert", True)
    explorer.wait_for_edits()
    explorer.type("name", "New", 2)
    assert explorer.scene.names == ("Stevens", "Mine", "New")

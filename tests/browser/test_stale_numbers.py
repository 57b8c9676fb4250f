"""Results for a scene other than the displayed one are never shown as current."""

import pytest
from playwright.sync_api import expect

from geometry import robustness


def expect_faded(*locators):
    for locator in locators:
        expect(locator).to_have_css("opacity", "0.3")


def expect_current(*locators):
    for locator in locators:
        expect(locator).to_have_css("opacity", "1")


def hold_part_requests(page, part):
    """Intercept the requests for `part`, and return the list that collects their routes."""
    held_routes = []

    def handle_route(route):
        if route.request.post_data_json["part"] == part:
            held_routes.append(route)
        else:
            route.continue_()

    page.route("**/api/part", handle_route)
    return held_routes


def make_part_predicate(part):
    return lambda request: request.url.endswith("/part") and request.post_data_json["part"] == part


def test_evidence_chart_updates_in_a_drag_and_fades_when_disconnected(visit, page):
    def get_chart_html():
        return explorer.get_part("evidence").locator(".plot").inner_html()

    explorer = visit("nested", "evidence")
    chart, verdict = page.locator("#part-evidence"), page.locator("#verdict")
    chart.locator("select").select_option("y")
    page.keyboard.press("g")
    first = get_chart_html()
    explorer.drag_through((0.21, 0), (1, 1), release=False)
    second = get_chart_html()

    page.route("**/api/*", lambda route: route.abort())
    page.mouse.move(*explorer.to_pixels((2, 1)))
    expect_faded(chart, verdict, page.locator("#posterior-0"))
    page.mouse.up()
    expect(page.locator("#connection")).to_be_visible()
    expect_faded(chart, verdict)
    page.unroute_all()
    assert len({first, second, get_chart_html()}) == 3
    expect_current(chart, verdict)
    explorer.type("probe", "1, 1")
    assert get_chart_html() == second


def test_a_models_length_follows_a_drag(visit, page):
    explorer = visit("horizontal")
    explorer.select_model(1)
    page.keyboard.press("g")
    line = explorer.get_part("complexity")
    expect(line).to_contain_text("Fisher length 1; explains 2.26")  # 1 + L·√(N/2π)
    explorer.drag_through((0.5, 0), (1.5, 0), release=False)
    expect(line).to_contain_text("Fisher length 2; explains 3.52")


def test_scorecard_fades_while_the_n_slider_is_pressed(visit, page):
    explorer, card = visit("rounded", "scorecard"), page.locator("#part-scorecard")
    expect(explorer.get_part("scorecard")).to_contain_text("85.8%")
    explorer.get_slider("most_n").hover()
    page.mouse.down()
    expect(explorer.get_field("n")).not_to_have_value("10")
    expect_faded(card)
    page.mouse.up()
    expect(explorer.get_part("scorecard")).not_to_contain_text("85.8%")
    expect_current(card)


def test_server_error_clears_the_scorecard_and_offers_a_retry(visit, page):
    explorer = visit("rounded", "scorecard")
    card = explorer.get_part("scorecard")
    expect(card).to_contain_text("85.8%")
    page.route("**/api/part", lambda route: route.fulfill(status=500, body=""))
    explorer.type("n", "40")
    expect(card).to_contain_text("The server could not do that")
    expect(card).not_to_contain_text("%")
    page.unroute_all()
    card.get_by_role("button", name="Try again").click()
    expect(card).to_contain_text("%")
    expect(card).not_to_contain_text("85.8%")


def test_deferred_verdict_stays_faded_until_loaded_even_after_an_error(explorer, page):
    def strip_verdict(route):
        frame = route.fetch().json()
        frame["html"].pop("verdict", None)
        route.fulfill(json=frame)

    verdict, failure = page.locator("#verdict"), page.locator("#part-verdict .failure")
    page.route("**/api/frame", strip_verdict)
    page.route("**/api/part", lambda route: route.fulfill(status=500, body=""))
    explorer.type("probe", "1, 1")
    expect(failure).to_be_visible()
    expect_faded(verdict)
    page.unroute("**/api/part")
    failure.get_by_role("button").click()
    expect(explorer.headline).to_contain_text("for Long and curved")
    expect(failure).to_have_count(0)
    expect_current(verdict)


def test_preview_is_reverted_when_its_commit_fails(explorer, page):
    before, body = explorer.scene, page.locator(".body").first
    outline = body.get_attribute("d")
    with explorer.expect_repaint():
        explorer.drag_through(before.models[0].shape.points[0], (-1, -1.5), release=False)
    page.route("**/api/frame", lambda route: route.fulfill(status=500, body=""))
    page.mouse.up()
    expect(explorer.problem).to_contain_text("could not do that")
    expect(body).to_have_attribute("d", outline)
    expect_current(page.locator("#verdict"))
    assert explorer.scene == before


def test_late_response_for_an_earlier_scene_is_discarded(visit, page):
    explorer, changes = visit("psychophysics"), page.locator("#part-changes")
    held_routes = hold_part_requests(page, "changes")
    with page.expect_request(make_part_predicate("changes")):
        explorer.open_tab("trust")
    explorer.type("probe", "5, 4.8")
    with page.expect_request(make_part_predicate("changes")):
        held_routes[0].continue_()
    expect(changes).to_be_empty()
    page.unroute_all()
    sentence = robustness(explorer.scene, explorer.scene.probe).attrs["sentence"]
    expect(changes.locator(".lead-in")).to_have_text(sentence)


@pytest.mark.parametrize("is_late", [False, True], ids=["shown", "on its way"])
def test_undo_hides_the_hover_tooltip(explorer, page, is_late):
    explorer.type("n", "100")
    if is_late:
        held_routes = []
        page.route("**/api/hover", lambda route: held_routes.append(route))
        with page.expect_request("**/api/hover"):
            page.mouse.move(*explorer.to_pixels((1, 1), "#maps"))
    else:
        explorer.hover((1, 1))
    explorer.press("Control+z")
    if is_late:
        with page.expect_request_finished(lambda request: request.url.endswith("/hover")):
            held_routes[0].continue_()
    explorer.wait_until_idle()
    assert page.locator("#tip").is_hidden()

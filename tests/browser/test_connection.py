"""The page's handling of server errors and lost connections."""

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.browser.explorer import get_center


def test_server_error_is_reported_and_not_retried(explorer, page):
    before, requests = explorer.scene, []

    def fail_request(route):
        requests.append(route.request)
        route.fulfill(status=500, body="")

    page.route("**/api/frame", fail_request)
    page.select_option("#examples", "vertical")
    expect(explorer.problem).to_contain_text("The server could not do that")
    expect(page.locator("#connection")).to_be_hidden()
    assert (len(requests), explorer.scene) == (1, before)

    page.unroute("**/api/frame")
    explorer.select_example("vertical")
    expect(explorer.problem).to_be_hidden()


def test_error_of_the_first_frame_is_visible(used_tab, server):
    used_tab.route("**/api/frame", lambda route: route.fulfill(status=500, body=""))
    used_tab.goto(server.url)
    problem = used_tab.locator("#problem")
    expect(problem).to_be_in_viewport(ratio=1)
    assert problem.bounding_box()["width"] > 200


def test_unreachable_server_dims_the_maps_and_queues_edits(visit, page):
    explorer = visit("horizontal")
    page.route("**/api/*", lambda route: route.abort())
    for x in -1.5, 1.5:
        explorer.drag_through((x, 1), (x, 2), release=False)
        page.mouse.up()
    expect(page.locator("#maps canvas").first).to_have_css("opacity", "0.3")
    banner = page.locator("#connection")
    expect(banner).to_contain_text("cannot be reached")
    assert banner.bounding_box()["y"] > page.locator(".page > header").bounding_box()["height"]
    assert get_center(page.locator("#handle-0-1")) == pytest.approx(
        explorer.to_pixels((1.5, 2)), abs=2
    )

    page.unroute_all()
    explorer.wait_for_edits()
    assert np.array(explorer.scene.models[0].shape.points)[:, 1] == pytest.approx(2, abs=0.03)
    expect(banner).to_be_hidden()


def test_proxy_login_page_prompts_to_sign_in_and_the_edit_is_retried(explorer, page):
    page.route(
        "**/*", lambda route: route.fulfill(content_type="text/html", body="<h1>Sign in</h1>")
    )
    explorer.get_field("n").fill("25")
    expect(page.locator("#connection")).to_contain_text("sign in")
    with explorer.expect_scene_change():
        page.unroute("**/*")
    assert explorer.scene.n == 25

"""Smoke test of the explorer in stock Firefox, which Playwright cannot control."""

import json
import os
import subprocess

import numpy as np
import pytest
from marionette_driver import By, Wait
from marionette_driver.marionette import Marionette

from geometry import load_scene
from tests.programs import find_firefox
from tests.servers import find_free_port


@pytest.fixture
def firefox(tmp_path):
    executable, port = find_firefox(), find_free_port()
    preferences = {"marionette.port": port, "network.dns.disabled": True}  # no external hosts
    (tmp_path / "user.js").write_text(
        "".join(
            f'user_pref("{name}", {json.dumps(value)});\n' for name, value in preferences.items()
        )
    )
    command = [executable, "--headless", "--marionette", "--no-remote", "--profile", tmp_path]
    with subprocess.Popen(command, env=os.environ | {"HOME": str(tmp_path)}) as process:
        try:
            browser = Marionette("127.0.0.1", port)
            browser.start_session()
            browser.set_window_rect(width=1280, height=900)
            browser.timeout.implicit = 20
            yield browser
            browser.delete_session()
        finally:
            process.terminate()


def find_element(firefox, selector):
    return firefox.find_element(By.CSS_SELECTOR, selector)


def wait_until(firefox, condition):
    return Wait(firefox, timeout=30).until(lambda _: condition())


def load_explorer(firefox, url):
    """Load the explorer, and return the probe's sentence once the maps are painted."""
    firefox.navigate(url)
    find_element(firefox, "#maps canvas[width]")
    return wait_until(
        firefox, lambda: "#" in firefox.get_url() and find_element(firefox, "#sentence").text
    )


def drag_through(firefox, *points):
    """Drag through points of the data plane, and return the scene that results."""
    old_url, bounds = firefox.get_url(), find_element(firefox, "#plane .plot").rect
    view = load_scene(old_url).view
    x_fraction, y_fraction = ((np.array(points) - view.corners[0]) / view.size).T
    start, *waypoints = zip(
        bounds["x"] + x_fraction * bounds["width"],
        bounds["y"] + (1 - y_fraction) * bounds["height"],
        strict=True,
    )
    mouse = firefox.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
    mouse.pointer_move(*map(round, start)).pointer_down()
    for pixel in waypoints:
        mouse.pointer_move(*map(round, pixel), duration=50)
    mouse.pointer_up().perform()
    wait_until(firefox, lambda: firefox.get_url() != old_url)
    return load_scene(firefox.get_url())


def test_draw_drag_and_share(server, firefox):
    load_explorer(firefox, server.url)
    find_element(firefox, "[data-tool=spline]").click()
    drawn = drag_through(firefox, *((x, 1.5 - x * x / 2) for x in np.linspace(-1, 1, 17)))
    assert drawn.models[0].shape.bounds == pytest.approx(np.array([[-1, 1], [1, 1.5]]), abs=0.06)

    dragged = drag_through(firefox, (1, 1), (1.2, 0.7), (1.5, 0.5))
    assert dragged.models[0].shape.bounds[:, 0] == pytest.approx([-1, 1.5], abs=0.06)

    find_element(firefox, "[data-dialog=share]").click()
    find_element(firefox, "[data-copy=link-text]").click()
    find_element(firefox, "[data-copy=link-text][data-done=Copied]")
    link, sentence = (
        find_element(firefox, "#link-text").get_property("value"),
        find_element(firefox, "#sentence").text,
    )
    assert load_scene(link) == dragged

    firefox.switch_to_window(firefox.open(type="tab")["handle"])
    assert load_explorer(firefox, link) == sentence
    assert load_scene(firefox.get_url()) == dragged

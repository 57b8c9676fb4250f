"""The `Explorer` helper returns only when the page shows the requested state."""

from geometry import load_scene


def test_open_scene_waits_for_its_own_frame_behind_an_earlier_request(explorer, page):
    explorer.set_network_delay(400)
    page.click("#tab-terms")  # its response rewrites the URL, as that of `open_scene` does
    explorer.open_scene("rates")
    assert explorer.scene.names == load_scene("rates").names

"""Randomized user actions, often issued while an earlier edit is still pending."""

import random

import numpy as np
import pytest
from playwright.sync_api import expect

from geometry import compare_grid, load_scene
from tests.browser.explorer import Explorer
from tests.scenes import assert_exact_close


class RandomUser:
    def __init__(self, explorer, seed):
        self.explorers = [explorer]
        self.random = random.Random(seed)
        self.numbers = iter(self.random.sample(range(101, 999), 100))
        self.edited_scenes = []  # the scenes that were edited, and not edited further or undone

    @property
    def explorer(self):
        return self.explorers[0]

    def run_edit(self, action, follow_up):
        before = self.explorer.scene
        self.explorer.select_model(1)
        self.explorer.set_network_delay(150)  # so that the edit is still pending
        is_applied = action()
        follow_up()
        self.explorer.wait_for_edits()
        assert is_applied(self.explorer.scene)
        self.edited_scenes = [scene for scene in self.edited_scenes if scene != before] + [
            self.explorer.scene
        ]

    def type_number(self):
        text = str(next(self.numbers))
        self.explorer.get_field("n").select_text()
        self.explorer.get_field("n").press_sequentially(text[:2])
        if self.random.random() < 0.5:
            self.explorer.wait_for_edits()  # pause between digits
        self.explorer.page.keyboard.type(text[2:])
        return lambda scene: scene.n == int(text)

    def type_note(self):
        text = f"Note {next(self.numbers)}"
        self.explorer.get_button("Share").click()
        self.explorer.get_field("note").fill(text)
        self.explorer.page.keyboard.press("Escape")
        return lambda scene: scene.note == text

    def nudge_model(self):
        min_x = self.explorer.scene.shapes[1].bounds[0, 0]
        self.explorer.page.locator(".body.active").focus()
        self.explorer.page.keyboard.press("ArrowRight")
        return lambda scene: scene.shapes[1].bounds[0, 0] > min_x

    def drag_handle(self):
        destination = self.random.uniform(-1.8, -0.8), self.random.uniform(-1.2, -0.3)
        mouse = self.explorer.page.mouse
        pixel = self.explorer.to_pixels(destination)
        handle = self.explorer.page.locator("#handle-1-0").first.bounding_box()
        mouse.move(handle["x"] + handle["width"] / 2, handle["y"] + handle["height"] / 2)
        mouse.down()
        mouse.move(*pixel, steps=3)
        mouse.up()
        return lambda scene: any(
            end == pytest.approx(destination, abs=0.02)
            for end in scene.shapes[1].trace_points()[[0, -1]]
        )

    def copy_python(self):
        self.explorer.get_button("Export").click()
        namespace = {}
        exec(self.explorer.get_export_text("python"), namespace)
        self.explorer.page.keyboard.press("Escape")
        self.explorer.wait_for_edits()
        assert namespace["scene"] == self.explorer.scene

    def export_maps(self):
        self.explorer.get_button("Export").click()
        file = self.explorer.download_file(self.explorer.get_button("Maps, NPZ"))
        self.explorer.page.keyboard.press("Escape")
        self.explorer.wait_for_edits()
        with np.load(file) as maps:
            assert_exact_close(maps["lpr_exact"], compare_grid(self.explorer.scene, 256).lpr())

    def save_scene(self):
        with self.explorer.page.expect_download() as download_info:
            self.explorer.page.keyboard.press("Control+s")
        self.explorer.wait_for_edits()
        assert load_scene(download_info.value.path()) == self.explorer.scene

    def reload_page(self):
        self.explorer.page.reload()
        self.explorer.wait_until_loaded()

    def navigate_away_and_back(self):
        self.explorer.page.goto(f"{self.explorer.url}healthz")
        self.explorer.page.go_back()
        self.explorer.wait_until_loaded()

    def open_preset(self):
        self.explorer.page.select_option("#examples", self.random.choice(["point", "vertical"]))

    def undo_and_redo(self):
        before = self.explorer.scene
        if self.explorer.page.is_enabled("[data-command=undo]"):
            self.explorer.page.click("[data-command=undo]")
            self.explorer.wait_for_edits()
            assert self.explorer.scene != before
            self.explorer.page.click("[data-command=redo]")
            self.explorer.wait_for_edits()
        assert self.explorer.scene == before

    def add_or_duplicate_then_remove(self):
        before = self.explorer.scene
        for name in self.random.sample(["+ Add", "Duplicate"], 2):
            self.explorer.click_button(name)
        self.explorer.wait_for_edits()
        assert self.explorer.scene.models[:2] == before.models
        assert len(self.explorer.scene.models) == 4
        self.undo_and_redo()
        for model in 3, 2:
            self.explorer.select_model(model)
            self.explorer.click_button("Remove")
        after = self.explorer.scene
        assert (after.problem, after.panels) == (before.problem, before.panels)
        self.edited_scenes = [scene for scene in self.edited_scenes if scene != before] + [after]

    def type_invalid_prior(self):
        before = self.explorer.scene
        self.explorer.get_field("chance", 0).fill("700")
        self.explorer.page.keyboard.press("Escape")
        self.explorer.wait_for_edits()
        assert self.explorer.scene == before

    def switch_tab(self):
        if len(self.explorers) == 1:
            self.explorers.append(
                Explorer(self.explorer.page.context.new_page(), self.explorer.url)
            )
        self.explorers.reverse()
        self.explorer.page.bring_to_front()

    def assert_invariants(self):
        self.explorer.wait_for_edits()
        page, scene, recent = self.explorer.page, self.explorer.scene, self.explorer.recent_scenes
        expect(self.explorer.get_field("n")).to_have_value(f"{scene.n:g}")
        expect(self.explorer.get_field("chance", 0)).to_have_value("50%")
        expect(page.locator("#about")).to_contain_text(scene.note)
        assert page.input_value("#link-text") == self.explorer.link
        assert all(edited_scene in recent for edited_scene in self.edited_scenes)

    def run_rounds(self, rounds):
        """Run every kind of action once per round, in shuffled order."""
        for _ in range(rounds):
            edits = [
                self.type_number,
                self.type_note,
                self.nudge_model,
                self.drag_handle,
                self.drag_handle,
            ]
            self.random.shuffle(edits)
            exports = self.save_scene, self.copy_python, self.export_maps
            follow_ups = *exports, self.reload_page, self.navigate_away_and_back
            steps = [(self.run_edit, *pair) for pair in zip(edits, follow_ups, strict=True)]
            other_actions = (
                self.open_preset,
                self.undo_and_redo,
                self.type_invalid_prior,
                self.switch_tab,
            )
            steps += [(action,) for action in (*other_actions, self.add_or_duplicate_then_remove)]
            self.random.shuffle(steps)
            for action, *arguments in steps:
                self.explorer.set_network_delay(self.random.choice([0, 0, 150]))
                action(*arguments)
                self.assert_invariants()


@pytest.mark.parametrize("seed", [1, 2])
def test_url_and_exports_match_the_page_and_no_edit_is_lost(explorer, seed):
    RandomUser(explorer, seed).run_rounds(rounds=1)

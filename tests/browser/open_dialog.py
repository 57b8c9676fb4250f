"""Page objects for the Open dialog and for the Data tab of an imported table."""

import pytest
from playwright.sync_api import expect

from dashboard.figures.theme import MODEL_COLOURS

DISPATCH_TRANSFER_JS = """([type, text]) => {
  const data = new DataTransfer();
  if (type === "paste") data.setData("text/plain", text);
  else data.items.add(new File([text], "dropped"));
  const options = {bubbles: true, cancelable: true, clipboardData: data, dataTransfer: data};
  document.body.dispatchEvent(new (type === "paste" ? ClipboardEvent : DragEvent)(type, options));
}"""


class OpenDialog:
    """Page object for the Open dialog."""

    def __init__(self, explorer):
        self.explorer, self.page = explorer, (page := explorer.page)
        self.dialog = page.locator("#open-dialog")
        self.parse_summary = page.locator("#understood")
        self.notes = page.locator("#file-notes")
        self.warnings = page.locator("#file-warnings")
        self.problem = page.locator("#open-problem")
        self.surplus_notice = page.locator("#file-surplus")
        self.use_button = page.locator("#use-file")

    def pick_file(self, path):
        self.page.set_input_files("#file-picker", path)
        return self.wait_for_preview()

    def drop_file(self, text):
        self.page.evaluate(DISPATCH_TRANSFER_JS, ["drop", text])
        return self.wait_for_preview()

    def paste_text(self, text):
        """Dispatch a paste event with `text` on the document body."""
        self.page.evaluate(DISPATCH_TRANSFER_JS, ["paste", text])
        return self.wait_for_preview()

    def submit_text(self, text):
        """Open the dialog, and submit `text` through its text area."""
        self.page.click("header [data-dialog=open]")
        self.page.fill("#pasted", text)
        self.page.click("#open-pasted")
        return self.wait_for_preview()

    def wait_for_preview(self):
        """Wait until the preview reflects every answer so far."""
        expect(self.use_button.or_(self.problem).locator("visible=true").first).to_be_visible()
        expect(self.dialog).to_have_attribute("aria-busy", "false")
        return self

    def get_role_select(self, column):
        return self.page.get_by_label(f"Role of column {column}", exact=True)

    def set_roles(self, *roles):
        """Assign `roles` to the leading columns. None leaves a column unchanged."""
        for column, role in enumerate(roles, 1):
            if role is not None:
                self.get_role_select(column).select_option(role)
        return self.wait_for_preview()

    def get_control(self, name):
        """Return the select or input `name`, expanding the settings if they contain it."""
        control = self.page.locator(f"[name={name}]")
        collapsed_summary = self.page.locator("#file-settings:not([open])", has=control).locator(
            "summary"
        )
        if collapsed_summary.is_visible():
            collapsed_summary.click()
        return self.dialog.locator(control)

    def set_answers(self, **answers):
        for name, text in answers.items():
            control = self.get_control(name)
            is_select = control.evaluate("control => control.matches('select')")
            (control.select_option if is_select else control.fill)(str(text))
            self.wait_for_preview()
        return self

    def confirm_import(self, **answers):
        self.set_answers(**answers)
        with self.explorer.expect_scene_change():
            self.use_button.click()
        self.explorer.wait_for_edits()

    def reopen_dialog(self):
        self.page.click("[data-reopen]")
        return self.wait_for_preview()

    def get_curve_preview(self, model):
        """Return the preview's path in the colour of `model`."""
        return self.page.locator(f"#sketch path[stroke='{MODEL_COLOURS[model]}']")

    def get_row_numbers(self, role):
        return self.page.locator(f"#cells tr.{role} > :first-child")


class DataPane:
    """Page object for the Data tab and the controls of an imported table."""

    def __init__(self, explorer):
        self.explorer, page = explorer, explorer.page
        self.report = explorer.get_part("data")
        self.verdict = self.report.locator("#data-verdict")
        self.data_summary = self.report.locator("#data-read")
        self.overview = self.report.locator("#data-overview")
        self.row_mode_select = page.locator("#reading")
        self.estimate_noise_checkbox = page.get_by_label("Estimate the noise")
        self.share_rows_checkbox = page.get_by_label("Put the rows in the link")

    def open_data_tab(self):
        self.explorer.open_tab("data")
        return self

    def set_row_mode(self, rows):
        with self.explorer.expect_scene_change():
            self.row_mode_select.select_option(rows)

    def click_control(self, control):
        """Click `control`, a locator or a button's name, and wait for the scene to change."""
        with self.explorer.expect_scene_change():
            (self.explorer.get_button(control) if isinstance(control, str) else control).click()


@pytest.fixture(name="opening")
def opening_fixture(explorer):
    return OpenDialog(explorer)


@pytest.fixture(name="table")
def table_fixture(explorer):
    return DataPane(explorer)

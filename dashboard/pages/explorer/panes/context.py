"""The context of a request: the scene, the uploaded table, the view state and their results.

An uploaded table stays in the browser, and is sent with each request.
"""

import base64
import binascii
from typing import Annotated, Any

from pydantic import Field

from dashboard.pages.explorer.view_state import ViewState
from geometry import InputError, Scene
from geometry.base.cache import lazy
from geometry.base.record import Record
from geometry.files.gathering import gather
from geometry.files.layout import Layout
from geometry.files.measurements import Measurements, table_for
from geometry.files.tables import Table
from geometry.formulas.source import Conditions
from geometry.results.results import Results
from geometry.scene.data import Data, RowKind

# Lower than the command line's limits, so that a file occupies a worker for about two seconds.
MAX_PAGE_BYTES = 10_000_000
_MAX_ROWS, _MAX_WORKBOOK_CELLS, _MAX_WORKBOOK_BYTES = 100_000, 250_000, 3_000_000
COMMAND_LINE_HINT = "The command line takes more: see occam-canvas evaluate, or occam-canvas shapes"
FILE_TOO_LARGE_MESSAGE = (
    f"the page’s limit is {MAX_PAGE_BYTES // 10**6} MB, or {_MAX_WORKBOOK_BYTES // 10**6} MB "
    f"for a workbook. {COMMAND_LINE_HINT}"
)


def decode_upload(content: str) -> bytes:
    """Decode base64 `content`. Raise `InputError` if it is malformed or over the size limit."""
    try:
        data = base64.b64decode(content)
    except (binascii.Error, ValueError):
        raise InputError("the file was damaged on its way; open it again") from None
    if len(data) > (_MAX_WORKBOOK_BYTES if data.startswith(b"PK\x03\x04") else MAX_PAGE_BYTES):
        raise InputError(FILE_TOO_LARGE_MESSAGE)
    return data


def read_uploaded_table(
    data: bytes, layout: Layout, conditions: Conditions | None = None
) -> tuple[Table, Layout]:
    """Parse an uploaded file as a table, within the page's limits on rows and cells.

    Parameters
    ----------
    data : bytes
        The file's content.
    layout : Layout
        The options for reading it.
    conditions : Conditions, optional
        The scene's conditions.

    Returns
    -------
    table : Table
    layout : Layout
        The options with which the table was read.
    """
    return table_for(data, layout, conditions, max_rows=_MAX_ROWS, max_cells=_MAX_WORKBOOK_CELLS)


class UploadedTable(Record):
    """A file in base64, with ``options`` that fully specify how to read it, except for ``rows``."""

    key: Annotated[str, Field(max_length=40)]
    name: Annotated[str, Field(max_length=1_000)] = ""
    content: str
    options: dict[str, Any]
    choices: Any = None  # the Open dialog's answers, for reopening it

    def read_data(
        self, scene: Scene, rows: RowKind, estimate_noise: bool | None
    ) -> tuple[Scene, Data]:
        """Read the table as data for `scene`.

        Parameters
        ----------
        scene : Scene
        rows : RowKind
            Whether the rows share their parameters, and how their evidence is combined.
        estimate_noise : bool or None
            Whether to estimate the noise from the data, or None for the default.

        Returns
        -------
        scene : Scene
            The scene at the table's levels.
        data : Data
        """
        layout = Layout.parse(self.options | {"rows": rows, "estimate_noise": estimate_noise})
        table, _ = read_uploaded_table(decode_upload(self.content), layout, scene.conditions)
        dataset = gather(scene, Measurements(table, layout, scene.conditions))
        return dataset.scene, dataset.data.replace(key=self.key)


class PaneContext(Record):
    """The inputs from which a pane or an export is computed."""

    scene: Scene
    # The source of the scene's data, if this browser tab read it.
    table: UploadedTable | None = None
    shown: ViewState = ViewState()

    def load_data(self) -> Data | None:
        """Return the scene's data, with all their units if `table` can supply them."""
        stored_data = self.scene.data
        is_complete = stored_data and stored_data.has_units and stored_data.shared is not None
        if (
            not (stored_data and self.table)
            or is_complete
            or not self.scene.is_compatible_with(stored_data)
        ):
            return stored_data
        # A stored covariance uses only the complete units, so the same units are read again.
        data = self.table.read_data(self.scene, stored_data.rows, stored_data.estimate is not None)[
            1
        ]
        return data.replace(estimate_noise=stored_data.estimate_noise, shown=stored_data.shown)

    def compute_results(self) -> Results:
        """Return the results for the data or, if there are none, for the probe."""
        return (
            Results(self.scene, data)
            if (data := self.load_data())
            else self.compute_probe_results()
        )

    def compute_probe_results(self) -> Results:
        """Return the results for a hypothetical data set at the probe."""
        return Results.from_mean(self.scene, self.scene.probe_mean)

    @lazy
    def verdict_results(self) -> Results:
        """The results that the verdict shows: the probe's if it was moved, else the data's."""
        return self.compute_probe_results() if self.scene.probe else self.compute_results()

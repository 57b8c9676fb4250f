"""The cells of a workbook's sheet.

Calamine reads values fast. But it says nothing of hidden rows, and it fills a rectangle out to the
farthest cell. So it gets a copy without addresses, and its values are put back in place here.
"""

import io
import re
import zlib
from bisect import bisect_left
from functools import lru_cache
from string import ascii_uppercase
from typing import NamedTuple, cast
from xml.etree import ElementTree
from xml.parsers import expat
from zipfile import BadZipFile, ZipFile

from python_calamine import CalamineError, CalamineWorkbook, CellError

from geometry.base.errors import AmbiguousInputError, InputError, InputTooLargeError
from geometry.files.numbers import Cell, Row, has_two_numbers

MAX_COLUMNS = 2_000
MAX_CELLS = 10_000_000

_ADDRESS = re.compile(rb"""\sr\s*=\s*["'][^"'<]*["'](?![^<>]{0,300}+</)""")  # not in text
_DAMAGE = (
    *(BadZipFile, zlib.error, expat.ExpatError, CalamineError, EOFError, OSError),
    *(SyntaxError, LookupError, ValueError, RuntimeError),
)


class Sheet(NamedTuple):
    rows: list[Row]  # the filled ones, all of one width
    hidden: frozenset[int] = frozenset()


def read_sheet(data: bytes, name: str | None, max_cells: int) -> Sheet:
    """Return the sheet of this name, or else the only visible one with numbers."""
    try:
        archive = ZipFile(io.BytesIO(data))
        book = CalamineWorkbook.from_filelike(_without_addresses(archive, len(data), max_cells))
        if name is not None and name not in book.sheet_names:
            raise AmbiguousInputError(f"there is no sheet {name!r}", "sheet", book.sheet_names)
        sheets: dict[str, Sheet] = {}
        cells = 0
        for title, path in _paths(archive, name).items():
            sheets[title] = _read(book, title, archive.read(path), max_cells)
            cells += sum(len(row) for _, row in sheets[title].rows)
            _check_cells(cells / 2, max_cells)
    except InputError:
        raise
    except _DAMAGE:
        reason = "this workbook is damaged, locked or not xlsx; save it as xlsx or CSV"
        raise InputError(reason) from None
    likely = [at for at in sheets if any(has_two_numbers(row) for _, row in sheets[at].rows[:300])]
    likely = likely or [at for at in sheets if sum(len(row) > 1 for _, row in sheets[at].rows) > 1]
    if len(likely) > 1:
        raise AmbiguousInputError("several sheets hold tables; choose one", "sheet", likely)
    return sheets[likely[0]] if likely else next(iter(sheets.values()), Sheet([]))


def _check_cells(cells: float, max_cells: int) -> None:
    if cells > max_cells:
        raise InputTooLargeError(f"the workbook has more than the limit of {max_cells:,} cells")


def _without_addresses(archive: ZipFile, size: int, max_cells: int) -> io.BytesIO:
    most = max(10**7, min(300 * 10**6, 100 * max_cells, 100 * size))  # 5 to 30 times is usual
    if sum(part.file_size for part in archive.infolist()) > most:
        raise InputTooLargeError(
            f"the workbook unpacks to more than {most // 10**6} MB; save it as CSV"
        )
    file, elements = io.BytesIO(), 0
    with ZipFile(file, "w") as copy:
        for name in archive.namelist():
            if name.endswith((".xml", ".rels")):
                xml = archive.read(name)
                elements += xml.count(b"<") - xml.count(b"</")
                _check_cells(elements / 3, max_cells)  # a cell takes about three
                copy.writestr(name, _ADDRESS.sub(b"", xml))
    file.seek(0)
    return file


def _paths(archive: ZipFile, name: str | None) -> dict[str, str]:
    """Return where the archive keeps the sheet of this name, or else each visible sheet."""
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.attrib["Target"].removeprefix("/xl/") for link in links}
    return {
        sheet.attrib["name"]: "xl/" + targets[link]
        for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind("*/{*}sheet")
        if (sheet.get("name") == name if name else sheet.get("state", "visible") == "visible")
        for key, link in sheet.items()
        if key.endswith("}id") and "chartsheets/" not in targets[link]
    }


class _Places:
    """Where a sheet's cells stand, in the order of the file."""

    def __init__(self, xml: bytes) -> None:
        self.rows: list[tuple[int, list[int]]] = []  # each row's number, and its cells' columns
        self.hidden: set[int] = set()
        self.merged: list[str] = []
        parser = expat.ParserCreate(namespace_separator=" ")
        parser.StartElementHandler = self._visit
        parser.Parse(xml, True)

    def _visit(self, tag: str, attributes: dict[str, str]) -> None:
        if tag.endswith(" c"):  # with no address, a cell or row follows the one before
            columns, letters = self.rows[-1][1], attributes.get("r", "").rstrip("0123456789")
            following = columns[-1] + 1 if columns else 0
            columns.append(_column(letters) if letters else following)
        elif tag.endswith(" row"):
            number = int(attributes.get("r") or (self.rows[-1][0] + 1 if self.rows else 1))
            self.rows.append((number, []))
            if attributes.get("hidden") in ("1", "true"):
                self.hidden.add(number)
        elif tag.endswith(" mergeCell"):
            self.merged.append(attributes["ref"])


@lru_cache(MAX_COLUMNS)
def _column(letters: str) -> int:
    """Count A, B, …, Z, AA from 0."""
    number = 0
    for letter in letters[-4:]:  # four letters are already past any sheet's last column
        number = 26 * number + ascii_uppercase.index(letter.upper()) + 1
    return number - 1


def _read(book: CalamineWorkbook, name: str, xml: bytes, max_cells: int) -> Sheet:
    places = _Places(xml)
    longest = max((len(columns) for _, columns in places.rows), default=0)
    _check_cells(len(places.rows) * longest / 10, max_cells)  # calamine's empty cells are cheap
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    table = cast(list[list[object]], sheet.to_python(skip_empty_area=False, preserve_errors=True))
    filled: dict[int, dict[int, Cell]] = {}
    for (number, columns), values in zip(places.rows, table, strict=False):
        pairs = zip(columns, map(_cell, values), strict=False)
        if cells := {at: cell for at, cell in pairs if cell != "" and at <= MAX_COLUMNS}:
            filled[number] = cells
    # A cell alone in its row does not widen the table.
    width = 1 + max((max(cells) for cells in filled.values() if len(cells) > 1), default=0)
    _check_cells(len(filled) * width, max_cells)
    rows = [(number, [filled[number].get(at, "") for at in range(width)]) for number in filled]
    for span in places.merged:
        _fill_down(rows, span)
    return Sheet(rows, frozenset(places.hidden))


def _cell(value: object) -> Cell:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return float(value)
    return value.value if isinstance(value, CellError) else str(value).strip()


def _fill_down(rows: list[Row], span: str) -> None:
    """Give each row that a merged cell spans, such as A2:A5, its value."""
    corners = re.findall(r"([A-Z]+)(\d+)", span)
    column, top, bottom = _column(corners[0][0]), int(corners[0][1]), int(corners[-1][1])
    start, stop = (bisect_left(rows, at, key=lambda row: row[0]) for at in (top, bottom + 1))
    if start < stop and rows[start][0] == top and column < len(rows[start][1]):
        for _, cells in rows[start + 1 : stop]:
            cells[column] = rows[start][1][column]

"""Bytes into rows of text: each sheet of a workbook, or a text file under each delimiter."""

import csv
import io
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from labhour_core.errors import Refusal, Unchecked
from labhour_core.inputs.text import decoded, uncoloured
from labhour_core.limits import MIB, ROSTER_BYTES, ROSTER_ROWS

_UNPACKED_BYTES = 8 * ROSTER_BYTES
_SHEETS = 20
_SHEET_ROWS = 2**20
_SHEET_COLUMNS = 500
_SPARE_ROWS = 200  # titles, headers and staff
_INVISIBLE = re.compile("[\0\u200b\u2060\ufeff]")
_SAVE_AGAIN = "Save it as .xlsx or CSV, without a password."
TOO_MANY = f"The roster has more than {ROSTER_ROWS} students. Import one class at a time."


class Line(NamedTuple):
    number: int
    """As a spreadsheet counts rows."""
    cells: list[str]


class Grid(NamedTuple):
    rows: list[Line]
    """Those that are not empty."""
    fault: str = ""
    """Why reading stopped early. It matters only if this table turns out to be the roster."""
    guessed: bool = False
    """Whether its letters were taken for Windows-1252, which no file can prove."""


def read_tables(data: bytes, called: str = "The roster") -> list[Grid]:
    """`called` begins the message of a refusal."""
    if data.startswith(b"PK\x03\x04"):
        return _sheets(data, called)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise Refusal("invalid_roster", f"{called} is an old or locked Excel workbook. {_SAVE_AGAIN}")
    try:
        text, encoding = decoded(data, called)
    except Unchecked as cause:
        raise Refusal("invalid_roster", cause.message) from None
    tables = [
        _table(csv.reader(io.StringIO(text, newline=""), delimiter=mark, skipinitialspace=True, strict=True))
        for mark in ",;\t|"
    ]
    return [table._replace(guessed=encoding == "windows-1252") for table in tables]


def _table(records: Iterable[list[str]]) -> Grid:
    rows: list[Line] = []
    number = 0
    try:
        for number, record in enumerate(records, 1):
            if len(rows) > ROSTER_ROWS + _SPARE_ROWS or number > _SHEET_ROWS:
                return Grid(rows, TOO_MANY)
            if any(record) and any(cells := [_tidy(cell) for cell in record]):
                rows.append(Line(number, cells))
    except csv.Error:
        return Grid(rows, f"Row {number + 1} has a stray or unclosed quotation mark. Mend it and try again.")
    return Grid(rows)


def _tidy(cell: str) -> str:
    return cell and " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", uncoloured(cell))).split())


def _sheets(data: bytes, called: str) -> list[Grid]:
    from openpyxl import load_workbook  # slow to import, and seldom needed

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            # zipfile never yields more than an entry's stated size, so the sum is a true bound.
            if sum(entry.file_size for entry in archive.infolist()) > _UNPACKED_BYTES:
                message = f"The workbook unpacks to over {_UNPACKED_BYTES // MIB} MiB. Save the sheet as CSV."
                raise Refusal("invalid_roster", message)
        with warnings.catch_warnings(action="ignore"):
            book = load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
            visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            return [_table(_records(sheet)) for sheet in visible[:_SHEETS]]
    except Refusal:
        raise
    except Exception:  # openpyxl has no error of its own: a damaged file raises whatever its parser meets
        raise Refusal("invalid_roster", f"{called} is not a readable workbook. {_SAVE_AGAIN}") from None


def _records(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # some exporters state a wrong size, which would cut rows off
    for row in sheet.iter_rows():
        yield [_shown(cell) for cell in row[:_SHEET_COLUMNS]]


def _shown(cell: Any) -> str:
    """A cell as the spreadsheet shows it: 12345 under the format 0000000 is 0012345."""
    value = cell.value
    if value is None:
        return ""
    if type(value) in (int, float) and abs(value) < 10**15 and value == int(value):
        padded = re.fullmatch("0+", cell.number_format or "")
        return str(int(value)).zfill(len(padded[0]) if padded else 0)
    return str(value)

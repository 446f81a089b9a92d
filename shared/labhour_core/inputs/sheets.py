"""Bytes into rows of text: each sheet of a workbook, or a text file under each delimiter."""

import csv
import io
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime, time
from typing import Any, NamedTuple

from labhour_core.errors import Unchecked
from labhour_core.inputs.text import decoded, uncoloured
from labhour_core.limits import MIB

_UNPACKED_BYTES = 16 * MIB
_SHEETS = 20
_SHEET_ROWS = 2**20
_SHEET_COLUMNS = 500
_SPARE_ROWS = 200  # titles, headers and staff
_INVISIBLE = re.compile("[\0\u200b\u2060\ufeff]")
_SAVE_AGAIN = "Save it as .xlsx or CSV, without a password."


class Line(NamedTuple):
    number: int
    """As a spreadsheet counts rows."""
    cells: list[str]


class Grid(NamedTuple):
    rows: list[Line]
    """Those that are not empty."""
    fault: str = ""
    """Why reading stopped early. It matters only if this table turns out to be the one that is wanted."""
    guessed: bool = False
    """Whether its letters were taken for Windows-1252, which no file can prove."""


Records = Iterable[list[str]]


def read_grids(
    data: bytes, called: str, most_rows: int, too_many: str, tidy: Callable[[str], str]
) -> list[Grid]:
    """`called` begins an `Unchecked`'s message. A grid far over `most_rows` ends with `too_many`."""

    def grid(records: Records) -> Grid:
        rows: list[Line] = []
        number = 0
        try:
            for number, record in enumerate(records, 1):
                if len(rows) > most_rows + _SPARE_ROWS or number > _SHEET_ROWS:
                    return Grid(rows, too_many)
                if any(record) and any(cells := [cell and tidy(_visible(cell)) for cell in record]):
                    rows.append(Line(number, cells))
        except csv.Error:
            fault = f"Row {number + 1} has a stray or unclosed quotation mark. Mend it and try again."
            return Grid(rows, fault)
        return Grid(rows)

    if is_workbook(data):
        return _sheets(data, called, grid)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise Unchecked("not_text", f"{called} is an old or locked Excel workbook. {_SAVE_AGAIN}")
    text, encoding = decoded(data, called)
    grids = [
        grid(csv.reader(io.StringIO(text, newline=""), delimiter=mark, skipinitialspace=True, strict=True))
        for mark in ",;\t|"
    ]
    return [each._replace(guessed=encoding == "windows-1252") for each in grids]


def is_workbook(data: bytes) -> bool:
    return data.startswith(b"PK\x03\x04")


def _visible(cell: str) -> str:
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", uncoloured(cell)))


def _sheets(data: bytes, called: str, grid: Callable[[Records], Grid]) -> list[Grid]:
    from openpyxl import load_workbook  # slow to import, and seldom needed

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            # zipfile never yields more than an entry's stated size, so the sum is a true bound.
            if sum(entry.file_size for entry in archive.infolist()) > _UNPACKED_BYTES:
                message = f"The workbook unpacks to over {_UNPACKED_BYTES // MIB} MiB. Save the sheet as CSV."
                raise Unchecked("file_too_large", message)
        with warnings.catch_warnings(action="ignore"):
            book = load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
            visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            return [grid(_records(sheet)) for sheet in visible[:_SHEETS]]
    except Unchecked:
        raise
    except Exception:  # openpyxl has no error of its own: a damaged file raises whatever its parser meets
        raise Unchecked("not_text", f"{called} is not a readable workbook. {_SAVE_AGAIN}") from None


def _records(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # some exporters state a wrong size, which would cut rows off
    for row in sheet.iter_rows():
        yield [_shown(cell) for cell in row[:_SHEET_COLUMNS]]


def _shown(cell: Any) -> str:
    """A cell as the spreadsheet shows it: 12345 under the format 0000000 is 0012345."""
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, str):
        return value.replace("_x000D_", "")  # how Excel writes the CR of a pasted line end
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if type(value) in (int, float) and (cell.number_format or "").endswith("0%"):
        return f"{value * 100:.13g}%"
    if type(value) in (int, float) and abs(value) < 10**15 and value == int(value):
        padded = re.fullmatch("0+", cell.number_format or "")
        return str(int(value)).zfill(len(padded[0]) if padded else 0)
    return f"{value:.15g}" if type(value) is float and abs(value) < 10**15 else str(value)

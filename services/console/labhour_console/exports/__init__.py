"""The gradebook and the keys as files. docs/architecture.md says how to add a layout."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from labhour_console.exports import canvas, moodle, plain
from labhour_console.exports.excel import workbook
from labhour_console.exports.sheet import Record, write
from labhour_console.gradebook import Gradebook
from labhour_core.errors import Refusal

__all__ = ["export_grades", "keys_csv", "workbook"]

FORMATS: dict[str, Callable[[Gradebook], Iterable[Record]]] = {
    "csv": plain.records,
    "canvas": canvas.records,
    "moodle": moodle.records,
}


def export_grades(format: str, book: Gradebook) -> str:
    if format not in FORMATS:
        raise Refusal("unknown_format", f"No format is named {format!r}. There are: {', '.join(FORMATS)}.")
    return write(FORMATS[format](book))


def keys_csv(rows: Iterable[Mapping[str, Any]], url: str) -> str:
    """For a mail merge: a line for each student who was just given a key."""
    fields = ["id", "name", "email", "key"]
    return write(
        [[*fields, "url"], *([*(row[field] for field in fields), url] for row in rows if row["key"])]
    )

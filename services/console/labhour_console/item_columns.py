"""Which of a spreadsheet's columns are for the items of a rubric."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from labhour_core.labs.rubric import Item, plain
from labhour_store.work.exercises import Exercise

_EXPORTED = ("", " verdict", " evidence", " late", " automatic")
_SUMS = ("total", "sum", "automatic")


class ItemColumn(NamedTuple):
    exercise: str
    item: Item
    is_comment: bool
    names_exercise: bool
    """If not, it is only for the rows of that exercise."""


class ItemColumns:
    """A header is `ITEM`, `ITEM (25)` or `ITEM comment`, with or without the exercise's id before it."""

    def __init__(self, exercises: Sequence[Exercise]) -> None:
        self._worked_out = {*_SUMS, *(plain(one.id + end) for one in exercises for end in _EXPORTED)}
        self._columns: dict[str, dict[str, ItemColumn]] = {}
        for exercise in exercises:
            for header, column in _headers(exercise):
                self._columns.setdefault(_tidy(header), {}).setdefault(exercise.id, column)

    def named(self, header: str) -> list[ItemColumn]:
        return list(self._columns.get(_tidy(header), {}).values())

    def is_worked_out(self, header: str) -> bool:
        """As an export or a marker's sheet has beside the items."""
        return plain(header) in self._worked_out


def _tidy(header: str) -> str:
    return re.sub(r" ?([(/]) ?", r"\1", plain(header))


def _headers(exercise: Exercise) -> Iterator[tuple[str, ItemColumn]]:
    """Those that are just an item's name come first, since one name may be another's with an ending."""
    endings = ("", " ({})", " /{}", " (/{})", " ({} points)", " (out of {})", " comment", " comments")
    for ending in endings:
        for start in ("", f"{exercise.id} "):
            for item in exercise.rubric.items if exercise.rubric else ():
                column = ItemColumn(exercise.id, item, "comment" in ending, bool(start))
                yield start + item.name + ending.format(f"{item.points:g}"), column

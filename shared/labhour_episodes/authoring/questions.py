"""A question set as tasks. A world's file runs for each episode, and its sets are read only once."""

from collections.abc import Iterator
from copy import deepcopy
from functools import lru_cache
from pathlib import Path
from typing import Any

from labhour_core.errors import Refusal
from labhour_core.inputs.questions import Question, column_named, read_questions
from labhour_core.labs.catalog import is_litter
from labhour_episodes.authoring.mistake import Mistake

_NAME_CHARS = 80


class MissingColumn(Mistake, KeyError):
    def __str__(self) -> str:
        return str(self.args[0])


class Row(dict[str, Any]):
    """`row["question"]` finds a column that is headed `Question` too."""

    def __missing__(self, name: str) -> Any:
        if (column := column_named(self, str(name))) is None:
            raise MissingColumn(f"The row has no column {name!r}. It has: {', '.join(self)}.")
        return self[column]

    def __contains__(self, name: object) -> bool:
        return column_named(self, str(name)) is not None

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401 (this is `get`)


class QuestionSet:
    def __init__(self, path: str, questions: list[Question]) -> None:
        self.path = path
        stem = Path(path).stem
        self.rows = {f"{stem}-{each.id}": each for each in questions}
        """By the task's name."""
        if bad := next((task for task in self.rows if not is_task_name(task)), None):
            raise Mistake(
                f"{self.place_of(bad)}: with the file's name, an id makes one line of up to "
                f"{_NAME_CHARS} characters. Shorten one of them."
            )

    def row(self, task: str) -> Row | None:
        """A copy, which one episode may change."""
        return Row(deepcopy(self.rows[task].cells)) if task in self.rows else None

    def place_of(self, task: str) -> str:
        return f"{self.path}, {self.rows[task].place}"

    def oddest_first(self) -> Iterator[str]:
        """Every task, beginning with one of each shape: its columns, their types, and which are empty."""
        first: dict[object, str] = {}
        for task, each in self.rows.items():
            shape = frozenset((name, type(cell), cell in ("", [])) for name, cell in each.cells.items())
            first.setdefault(shape, task)
        return iter(dict.fromkeys([*first.values(), *self.rows]))


def is_task_name(name: object) -> bool:
    return isinstance(name, str) and bool(name.strip()) and name.isprintable() and len(name) <= _NAME_CHARS


def question_set(path: str) -> QuestionSet:
    """A world runs in its `private/`. Students are given the files that lie elsewhere in a lab."""
    private = Path.cwd()
    file = private / path
    # A link or a hidden file is no part of a lab, so a class would not find it.
    if not file.is_relative_to(private) or file.resolve() != file:
        raise Mistake(f"Keep {path} in the lab's private/, and not as a link. Give its path from there.")
    name = file.relative_to(private)
    if not file.is_file() or any(map(is_litter, name.parts)):
        raise Mistake(f"The lab has no file private/{name.as_posix()}.")
    stat = file.stat()
    return _read(file, name.as_posix(), (stat.st_ino, stat.st_ctime_ns, stat.st_size))


@lru_cache(maxsize=16)
def _read(file: Path, name: str, _stamp: object) -> QuestionSet:
    try:
        return QuestionSet(name, read_questions(file, name))
    except Refusal as cause:
        raise Mistake(cause.message) from None

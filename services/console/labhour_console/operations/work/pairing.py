"""Pairing adds credit and never removes it, after a final run or marking too."""

from collections.abc import Iterator
from contextlib import contextmanager

from labhour_console.counting import marked
from labhour_console.gradebook import Cell, without_override
from labhour_store import Store
from labhour_store.work.exercises import Exercise


@contextmanager
def keeping_grades(store: Store, exercise: Exercise) -> Iterator[None]:
    """Teams change within. One whose members come with different grades then has the best."""
    before = _scored(store, exercise)
    yield
    after = _scored(store, exercise)
    for team in {tuple(team) for team in store.exercises.teams(exercise.id, list(before)).values()}:
        best = max((before[one] for one in team if one in before), key=_score, default=Cell())
        # A final run comes by itself for an upload that has had none. Marks do not.
        now = after.get(team[0], Cell() if exercise.rubric else best)
        if best.counting and _score(best) > _score(now):
            store.results.choose(exercise.id, team[0], best.counting)


def _scored(store: Store, exercise: Exercise) -> dict[str, Cell]:
    teams = marked(store, exercise, store.students.ids() if exercise.counts_one_upload else [])
    cells = {one.record.student: without_override(one, exercise) for one in teams}
    return {student: cell for student, cell in cells.items() if cell.score is not None}


def _score(cell: Cell) -> float:
    return -1 if cell.score is None else cell.score

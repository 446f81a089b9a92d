"""Pairing adds credit and never removes it, after a final run too."""

from collections.abc import Iterator
from contextlib import contextmanager

from labhour_console.gradebook import Cell, of_the_final
from labhour_store import Store
from labhour_store.work.exercises import Exercise


@contextmanager
def keeping_final_scores(store: Store, exercise: Exercise) -> Iterator[None]:
    """Teams change within. One whose members come with different final scores then has the best."""
    before = _scored(store, exercise)
    yield
    after = _scored(store, exercise)
    for team in {tuple(team) for team in store.exercises.teams(exercise.id, list(after)).values()}:
        best = max((before[one] for one in team if one in before), key=_score, default=Cell())
        if best.counting and _score(best) > _score(after.get(team[0], best)):
            store.results.choose(exercise.id, team[0], best.counting)


def _scored(store: Store, exercise: Exercise) -> dict[str, Cell]:
    records = store.results.of(exercise.id, store.students.ids() if exercise.has_final else [])
    cells = {one.student: of_the_final(one, exercise.policy) for one in records if one.results}
    return {student: cell for student, cell in cells.items() if cell.score is not None}


def _score(cell: Cell) -> float:
    return cell.score or 0

"""Each team's score and cost, under a pseudonym."""

import hmac
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, NamedTuple

from pydantic import StringConstraints

from labhour_console.course import Course
from labhour_console.gradebook import column
from labhour_console.operations import operation
from labhour_console.operations.work import agents
from labhour_console.operations.work.submissions import Submitted, visible_exercise
from labhour_core.course.people import BASELINE_ID
from labhour_core.course.rehearsal import beside, is_simulated
from labhour_core.errors import Refusal
from labhour_core.labs.packets import Files
from labhour_core.results.grades import Figures, Grade
from labhour_store.work.exercises import Exercise
from labhour_store.work.submissions import Submission, final_id

BaselineName = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=60, pattern=r"^[^\p{C}]*$")
]


@dataclass(frozen=True)
class Entry:
    name: str
    students: list[str]
    """Their names, for their staff."""
    is_own: bool
    is_baseline: bool
    score: float
    low: float
    high: float
    tokens: int
    dollars: float | None
    cost: float
    """In the ranking's unit."""
    rank: int
    """One more than the number of entries whose intervals are wholly above its own."""
    tied: bool
    on_frontier: bool
    """No other scores as much for less, or more for as much."""


@dataclass(frozen=True)
class Ranking:
    entries: list[Entry]
    """The highest score first, and of equals the cheapest."""
    in_dollars: bool
    """Or else costs are compared in tokens."""


@dataclass(frozen=True)
class Leaderboard:
    exercise: str
    public: Ranking
    final: Ranking | None
    """Once it is released."""


class _Entrant(NamedTuple):
    name: str
    team: Sequence[str]
    upload: str


@operation("signed in")
def leaderboard(course: Course, *, exercise: str) -> Leaderboard:
    found = _with_a_board(course, exercise)
    entrants = list(_entrants(course, found))
    names = {one.id: one.name for one in course.students()} if course.principal.is_staff else {}
    public = _ranking(course, entrants, names, [one.upload for one in entrants])
    if not found.has_final or found.is_held:
        return Leaderboard(found.id, public, None)
    return Leaderboard(
        found.id, public, _ranking(course, entrants, names, [final_id(one.upload) for one in entrants])
    )


@operation("instructor")
def add_baseline(course: Course, files: Files, *, exercise: str, name: BaselineName) -> Submitted:
    """It replaces any of that name."""
    found = _with_a_board(course, exercise)
    if is_simulated(found):
        raise Refusal("invalid_request", "A rehearsal takes no baseline.")
    submission = agents.start_attempt(course, found, course.catalog.get(found.lab), files, "baseline")
    course.store.results.name_baseline(found.id, name, submission)
    return Submitted(submission)


def _with_a_board(course: Course, exercise_id: str) -> Exercise:
    found = visible_exercise(course, exercise_id)
    if not found.policy.leaderboard:
        how = (
            f" To give it one: labhour exercise set {found.id} leaderboard=true"
            * course.principal.is_instructor
        )
        raise Refusal("no_leaderboard", f"{found.id} has no leaderboard.{how}", 404)
    return found


def _entrants(course: Course, exercise: Exercise) -> Iterator[_Entrant]:
    teams, secret = defaultdict(list), course.settings.key.get_secret_value().encode()
    for student, cell in column(
        course.store, exercise, beside(exercise, course.store.students.ids())
    ).items():
        if upload := cell.counting or cell.submission:
            teams[upload].append(student)
    for upload, team in teams.items():
        pseudonym = hmac.digest(secret, f"leaderboard {exercise.id} {min(team)}".encode(), "sha256").hex()[:8]
        yield _Entrant(f"team-{pseudonym}", team, upload)
    for name, upload in course.store.results.baselines(exercise.id).items():
        yield _Entrant(name, [BASELINE_ID], upload)


def _figures(course: Course, submission: Submission) -> Figures | None:
    if submission.figures or submission.has_hidden or not submission.ran_on or submission.score is None:
        return submission.figures
    [(_, grade)] = course.store.submissions.gradings(submission.id, -1)  # Format 2 stored no figures.
    return Figures.of(Grade.of(episodes=grade.episodes))


def _ranking(
    course: Course, entrants: Sequence[_Entrant], names: Mapping[str, str], runs: Sequence[str]
) -> Ranking:
    figures = {one.upload: _figures(course, one) for one in course.store.submissions.some(runs)}
    rows = [(one, own) for one in entrants if (own := figures.get(one.upload))]
    in_dollars = any(own.dollars for _, own in rows) and all(own.dollars is not None for _, own in rows)

    def cost(own: Figures) -> float:
        return own.dollars or 0 if in_dollars else own.tokens

    rows.sort(key=lambda row: (-row[1].score, cost(row[1]), row[0].name))
    lows = sorted(own.low for _, own in rows)
    ranks = [1 + len(lows) - bisect_right(lows, own.high) for _, own in rows]
    shared, frontier, entries = Counter(ranks), list[tuple[float, float]](), []
    for (one, own), rank in zip(rows, ranks, strict=True):
        if not frontier or cost(own) < frontier[-1][1]:
            frontier.append((own.score, cost(own)))
        entries.append(
            Entry(
                one.name,
                [names[student] for student in one.team if student in names],
                course.principal.is_student and course.principal.id in one.team,
                BASELINE_ID in one.team,
                *own,
                cost=cost(own),
                rank=rank,
                tied=shared[rank] > 1,
                on_frontier=frontier[-1] == (own.score, cost(own)),
            )
        )
    return Ranking(entries, in_dollars)

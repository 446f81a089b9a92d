"""Fractions, points and late penalties: what makes a cell of the gradebook."""

import pytest

from labhour.printing.scores import grade_text
from labhour_console.gradebook import final_grade
from labhour_console.operations.work import exercises, grades, marking
from labhour_console.operations.work import submissions as work
from labhour_core.course.lateness import DAY_MS, Window
from labhour_core.course.policy import Late, Policy
from tests.console.clock import DAY_MINUTES as DAY
from tests.store.calls import ask, refusal_of

LATE = {"days": 3, "penalty_per_day": 0.1}


def graded(course, **policy):
    exercises.set_exercise(course, exercise="ex", policy=policy)
    return final_grade(course.store, course.store.exercises.get("ex"), "student")


@pytest.mark.parametrize(
    ("handed_in", "score"),
    [
        ([(0.4, -2), (0.8, -1), (0.6, 0)], 0.8),
        ([(0.4, -1), ("error", 0)], 0.4),
        ([(0.4, -1), (None, 0)], 0.4),
        ([(0.4, 0), ("pass", 1)], 0.4),
        ([(0.9, 1)], None),
    ],
)
def test_by_default_the_best_on_time_attempt_stands(course, hand_in, handed_in, score):
    for each in handed_in:
        hand_in(*each)
    assert (graded(course).score, graded(course).points, graded(course).penalty) == (score, score, 0)


@pytest.mark.parametrize(
    ("handed_in", "score", "days_late", "penalty"),
    [
        ([("pass", 0)], 1, 0, 0),
        ([("pass", 1 / 60_000)], 0.9, 1, 0.1),
        ([("pass", DAY)], 0.9, 1, 0.1),
        ([("pass", DAY + 1)], 0.8, 2, 0.2),
        ([(0.5, 3 * DAY)], 0.35, 3, 0.3),
        ([("pass", 3 * DAY + 1)], None, 4, 0),
        ([(0.5, 0), ("pass", 1)], 0.9, 1, 0.1),
        ([(0.95, 0), ("pass", 1)], 0.95, 0, 0),
        ([(0.9, 0), ("pass", 1)], 0.9, 0, 0),
        ([("fail", 0), ("pass", 4 * DAY)], 0, 0, 0),
        ([("error", 1)], None, 1, 0),
        ([("error", 0), ("fail", 1)], 0, 1, 0.1),
    ],
)
def test_late_work_is_scored_and_never_lowers_a_grade(course, hand_in, handed_in, score, days_late, penalty):
    for each in handed_in:
        hand_in(*each)
    cell = graded(course, late=LATE, points=20)
    assert (cell.score, cell.days_late, cell.late, cell.penalty) == (score, days_late, days_late > 0, penalty)
    assert cell.points == (score and score * 20)


def test_a_penalty_stops_at_zero_and_may_be_none(course, hand_in):
    hand_in("pass", 2 * DAY + 1)
    assert graded(course, late={"days": 3, "penalty_per_day": 0.5}).score == 0
    assert graded(course, late={"penalty_per_day": 0}).score == 1


def test_late_days_begin_after_an_extension_and_spare_an_override(course, hand_in):
    hand_in("pass", 2 * DAY)
    exercises.extend(course, exercise="ex", student="student", minutes=DAY)
    assert graded(course, late=LATE).score == 0.9
    marking.override(course, exercise="ex", student="student", score=0.8, reason="why")
    cell = graded(course, points=2.5)
    assert (cell.score, cell.points, cell.penalty, cell.overridden) == (0.8, 2, 0, True)


@pytest.mark.parametrize(
    ("handed_in", "stands", "passed_late", "unresolved"),
    [
        ([("pass", -1), ("pass", 0), ("pass", 1)], 1, False, False),
        ([("fail", 0), ("pass", 1)], 0, True, False),
        ([("fail", -1), ("error", 0)], 0, False, True),
        ([("error", -1), ("fail", 0)], 1, False, False),
        ([("pass", -1), (None, 0)], 0, False, False),
        ([("error", -1), (None, 0)], 0, False, True),
        ([("pass", 1), ("fail", 2), ("error", 3)], 0, True, True),
        ([("pass", 1), ("pass", 2 * DAY)], 1, True, False),
    ],
)
def test_a_cell_says_what_stands_behind_it(course, hand_in, handed_in, stands, passed_late, unresolved):
    ids = [hand_in(*each) for each in handed_in]
    cell = graded(course)
    assert (cell.submission, cell.submissions) == (ids[stands], len(ids))
    assert (cell.passed_late, cell.unresolved) == (passed_late, unresolved)


def test_a_pairs_failure_counts_once_against_its_gate(course, hand_in):
    hand_in("fail")
    exercises.pair(course, exercise="ex", students=["student", "other"])
    assert grades.grades(course).failures_per_gate == {"ex": {"shape": 1}}


@pytest.mark.parametrize(("days_ago", "is_open"), [(2.99, True), (3.01, False)])
def test_late_days_keep_sessions_open(store, cast, days_ago, is_open):
    cast.exercise()
    begun = cast.session()
    cast.exercise(closes_at=store.db.now() - round(days_ago * DAY_MS), late=LATE)
    if is_open:
        store.calls.admit(ask(begun))
        cast.session()
    else:
        assert refusal_of(store.calls.admit, ask(begun)) == "exercise_closed"
        assert refusal_of(cast.session) == "exercise_id_mismatch"


def test_a_windows_ends_are_inside_it():
    window, late = Window(1000, 2000), Late(days=1)
    times = (999, 1000, 2000 + DAY_MS, 2001 + DAY_MS)
    assert [window.allows_work(at, late) for at in times] == [False, True, True, False]
    assert [one.late_until(late) for one in (window, Window())] == [2000 + DAY_MS, None]
    assert window.late_until(Late()) is None


@pytest.mark.parametrize(
    "keys",
    [
        *({"points": bad} for bad in (0, -1, True, "10", 10_001, float("nan"))),
        *({"late": bad} for bad in ({"penalty_per_day": 10}, {"days": -1}, {"days": 1.5}, {"day": 1})),
    ],
    ids=str,
)
def test_a_policy_refuses_points_and_penalties_that_mean_nothing(keys):
    assert refusal_of(Policy().overridden, keys) == "invalid_policy"


@pytest.mark.parametrize(
    ("handed_in", "policy", "override", "said"),
    [
        (("fail", -10_000_000), {}, 0.8, "80% by override"),
        (("fail", 0), {}, 0.8, "80% by override, which hides later work"),
        (("pass", 0), {}, None, "pass"),
        (("pass", 1), {}, None, "pass (late)"),
        ((0.75, 0), {}, None, "75%, partial"),
        ((None, 0), {}, None, "being graded"),
        (("pass", 1), {"points": 20, "late": LATE}, None, "18 of 20, pass (late, less 10%)"),
    ],
)
def test_status_tells_the_grade_that_counts(course, hand_in, signed_in, handed_in, policy, override, said):
    hand_in(*handed_in)
    marking.override(course, exercise="ex", student="student", score=override, reason="why")
    graded(course, **policy)
    [own] = work.status(signed_in("student"), "localhost").exercises
    assert grade_text(vars(own.grade), own.policy.points) == said

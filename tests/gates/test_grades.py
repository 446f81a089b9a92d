import pytest

from labhour_core.results.grades import Grade, ScoredCheck
from labhour_core.results.verdict import Finding

WRONG = Finding("file_missing", "note.md", "note.md does not exist.")
THREE_OF_FOUR = Grade.of([ScoredCheck("refunded", 3, 3, hint="Unseen."), ScoredCheck("looked first", 0, 1)])
FULL = Grade.of([ScoredCheck("refunded", 3, 3)])
ERRED = Grade.erred(Finding("lab_unavailable", "", "The lab cannot be used."))


def episode(grade):
    return grade._replace(task="damaged", session="s")


def attempt(*grades, **more):
    return Grade.of(episodes=list(map(episode, grades)), **more)


@pytest.mark.parametrize(
    ("grade", "verdict", "score"),
    [
        (Grade.of(), "fail", 0),
        (Grade.of([ScoredCheck.required("a"), ScoredCheck.required("b")]), "pass", 1),
        (Grade.of([ScoredCheck.required("a"), ScoredCheck.required("b", [WRONG])]), "fail", 0),
        (Grade.of([ScoredCheck.worth("a", 4), ScoredCheck.worth("b", 1, [WRONG])]), "fail", 0.8),
        (Grade.of(THREE_OF_FOUR.checks, pass_mark=0.75), "pass", 0.75),
        (THREE_OF_FOUR.with_check(ScoredCheck.required("met"), 1), "fail", 0.75),
        (FULL.with_check(ScoredCheck.required("never", [WRONG]), 1), "fail", 0),
        (attempt(FULL, THREE_OF_FOUR, Grade.of(), FULL), "fail", 0.6875),
        (attempt(FULL, FULL, Grade.of(), pass_mark=2 / 3), "pass", 0.666667),
        (attempt(FULL, ERRED), "error", None),
        (ERRED.with_check(ScoredCheck.required("met"), 1), "error", None),
    ],
)
def test_the_score_and_the_verdict_follow_from_the_parts_and_are_read_back(grade, verdict, score):
    assert (grade.verdict, grade.score) == (verdict, score)
    assert Grade.from_json(grade.to_json()).to_json() == grade.to_json()


def test_an_attempts_json_has_each_episodes_checks():
    assert attempt(THREE_OF_FOUR).to_json()["episodes"] == [
        {
            "task": "damaged",
            "session": "s",
            "verdict": "fail",
            "score": 0.75,
            "checks": [
                {"name": "refunded", "earned": 3, "possible": 3},
                {"name": "looked first", "earned": 0, "possible": 1},
            ],
        }
    ]


@pytest.mark.parametrize(
    "grade", [ERRED, FULL, FULL.with_check(ScoredCheck.required("n", [WRONG], "Don't."), 1)]
)
def test_an_episode_is_read_back_from_its_json_whatever_a_later_release_adds(grade):
    shown = episode(grade)._replace(tokens=9).to_json()
    assert Grade.from_json(shown | {"later": 1}).to_json() == shown


def test_a_verdict_stored_without_a_score_was_all_or_nothing():
    assert [Grade.from_json({"verdict": each}).score for each in ("pass", "fail", "error")] == [1, 0, None]


def test_a_grade_gives_each_finding_once_or_else_only_why_it_could_not_be_scored():
    missed = Grade.of([ScoredCheck.worth("a", 1, [WRONG])])
    assert missed.findings == attempt(missed, FULL, missed).findings == (WRONG,)
    assert attempt(missed, ERRED).findings == (ERRED.error,)

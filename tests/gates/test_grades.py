import pytest

from labhour_core.errors import Unchecked
from labhour_core.results.grades import Grade, GradedEpisode, ScoredCheck, score_of
from labhour_core.results.verdict import Finding

WRONG = Finding("file_missing", "note.md", "note.md does not exist.")
THREE_OF_FOUR = Grade((ScoredCheck("refunded", 3, 3, hint="Unseen."), ScoredCheck("looked first", 0, 1)))
FULL = Grade((ScoredCheck("refunded", 3, 3),))
ERRED = Grade.unchecked(Unchecked("lab_unavailable", "The lab cannot be used."))


def attempt(*grades, **more):
    return Grade(episodes=tuple(GradedEpisode("damaged", "s", grade) for grade in grades), **more)


@pytest.mark.parametrize(
    ("grade", "verdict", "score"),
    [
        (Grade(), "fail", 0),
        (Grade((ScoredCheck.required("a"), ScoredCheck.required("b"))), "pass", 1),
        (Grade((ScoredCheck.required("a"), ScoredCheck.required("b", [WRONG]))), "fail", 0),
        (Grade((ScoredCheck.worth("a", 4), ScoredCheck.worth("b", 1, [WRONG]))), "fail", 0.8),
        (THREE_OF_FOUR._replace(pass_mark=0.75), "pass", 0.75),
        (THREE_OF_FOUR.with_checks(ScoredCheck.required("met")), "fail", 0.75),
        (FULL.with_checks(ScoredCheck.required("never", [WRONG])), "fail", 0),
        (attempt(FULL, THREE_OF_FOUR, Grade(), FULL), "fail", 0.6875),
        (attempt(FULL, FULL, Grade(), pass_mark=2 / 3), "pass", 0.666667),
        (attempt(FULL).with_checks(ScoredCheck.required("files", [WRONG])), "fail", 0),
        (attempt(FULL, ERRED), "error", None),
    ],
)
def test_the_score_and_the_verdict_follow_from_the_parts(grade, verdict, score):
    assert (grade.verdict, grade.score) == (verdict, score)
    assert score_of(grade.to_json()) == score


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
    "grade", [ERRED, FULL, FULL.with_checks(ScoredCheck.required("n", [WRONG], "Don't."))]
)
def test_an_episode_is_read_back_from_its_json(grade):
    shown = GradedEpisode("damaged", "s", grade.with_extra(tokens=9)).to_json()
    assert GradedEpisode.from_json(shown).to_json() == shown


def test_a_verdict_stored_without_a_score_was_all_or_nothing():
    assert [score_of({"verdict": each}) for each in ("pass", "fail", "error")] == [1, 0, None]


def test_a_grade_gives_each_finding_once_or_else_only_why_it_could_not_be_scored():
    missed = Grade((ScoredCheck.worth("a", 1, [WRONG]),))
    assert missed.findings == attempt(missed, FULL, missed).findings == (WRONG,)
    assert attempt(missed, ERRED).findings == (ERRED.error,)

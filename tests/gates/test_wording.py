import pytest

from labhour.printing.scorecard import grade_lines
from labhour_core.results.grades import Grade, ScoredCheck
from labhour_core.results.verdict import Finding
from labhour_core.results.wording import grade_figure, score_text, scored_text


@pytest.mark.parametrize(
    ("score", "text"),
    [
        (0, "0%"),
        (1, "100%"),
        (0.5, "50%"),
        (0.07, "7%"),
        (2 / 3, "66.7%"),
        (0.99999, "99.9%"),
        (1e-6, "0.1%"),
    ],
)
def test_a_score_is_a_percentage_that_never_rounds_to_all_or_nothing(score, text):
    assert score_text(score) == text


def test_a_grade_is_in_points_where_the_exercise_has_some():
    assert [grade_figure(15, 20), grade_figure(0.75, 1), grade_figure(None, 20)] == ["15 of 20", "75%", ""]


def test_only_a_fail_that_earned_something_is_partial():
    given = [("fail", 0.75), ("fail", 0), ("pass", 0.75), ("error", None)]
    assert [scored_text(*each) for each in given] == ["partial 75%", "fail 0%", "pass 75%", "error"]


def test_a_broken_never_is_told_as_what_happened_and_the_json_keeps_its_verdict():
    never = ScoredCheck.required("overpaid", [Finding("never_allowed", "overpaid", "")])
    episodes = [
        Grade.of([never])._replace(task="a"),
        Grade.of([ScoredCheck("refunded", 3, 4)])._replace(task="b"),
    ]
    grade = Grade.of(episodes=episodes)
    lines = grade_lines(grade)
    assert "  not allowed: overpaid (this makes the score 0)" in lines
    assert "  missed: refunded (3 of 4 points)" in lines
    assert lines[-1].startswith("PARTIAL  score 37.5%")
    assert (grade.to_json()["verdict"], grade.to_json()["score"]) == ("fail", 0.375)

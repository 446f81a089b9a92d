"""Which upload counts, its one run on the hidden tasks, and who sees the grade when."""

import io
import json
from datetime import UTC, datetime

import pytest

from tests.agents.kit import FITTED, HALF, LAB, QUIZ, SOUND, cell, handed_in, knowing, own
from tests.helpers import eventually
from tests.worlds.kit import write_world


def final(course, exercise, *options, expect=0):
    return course.instructor("labhour grades final --yes --json", exercise, *options, expect=expect)


def close(course, exercise):
    course.instructor("labhour exercise close", exercise)


def shown(course, submission):
    return course.instructor("labhour grades show --json", submission).json["verdict"]


def test_the_grade_is_one_run_on_the_hidden_tasks_and_waits_for_its_release(course, monkeypatch):
    exercise, (sound, fitted, absent) = course.open("quiz"), [course.student() for _ in range(3)]
    for student, source in ((sound, SOUND), (fitted, FITTED)):
        ran = handed_in(student, exercise, source)
        assert (ran.json["score"], [one["task"] for one in ran.json["episodes"]]) == (1, ["easy"])
        assert "provisional" in ran.err and "This upload counts" in ran.err
    assert [cell(course, exercise, fitted)[name] for name in ("score", "public_score")] == [None, 1]
    assert [final(course, exercise).json[name] for name in ("scored", "working")] == [0, 2]

    close(course, exercise)
    assert f"grades final {exercise}" in course.instructor("labhour doctor", expect=None).out
    monkeypatch.setattr("sys.stdin", io.StringIO("n\n"))
    asked = course.instructor("labhour grades final", exercise, expect=1).err
    assert "teams to run: 2. Episodes: 4." in asked and "Nothing was run" in asked
    run = final(course, exercise).json
    assert (run["scored"], run["erred"], absent.id in run["without_upload"]) == (2, [], True)
    cells = [cell(course, exercise, one) for one in (sound, fitted, absent)]
    assert [(one["score"], one["public_score"]) for one in cells] == [(1, 1), (0, 1), (None, None)]
    words = [
        sorted(
            line
            for one in shown(course, each["submission"])["episodes"]
            for line in one["stderr"].splitlines()[:1]
        )
        for each in cells[:2]
    ]
    assert words[0] == words[1] and len(words[0]) == 2

    course.instructor("labhour grades comment", exercise, fitted.id, "Fitted.")
    assert [own(fitted, exercise)["grade"][name] for name in ("score", "verdict", "comment")] == [None] * 3
    fitted("labhour grades show", cells[1]["submission"], expect=1)
    course.instructor("labhour grades release", exercise)
    assert [own(fitted, exercise)["grade"][name] for name in ("score", "comment")] == [0, "Fitted."]
    told = fitted("labhour grades show --json", cells[1]["submission"]).json["verdict"]
    assert told["hidden_tasks"] == {"episodes": 2, "crashed": 2, "out_of_time": 0} and "episodes" not in told

    assert "teams to run" not in final(course, exercise).err
    assert course.instructor("labhour audit --json").json["mismatches"] == []


def test_an_upload_counts_beyond_the_limit_and_the_team_can_name_another(course):
    exercise, one, other, alone = course.open("quiz", "max_attempts=1"), *(course.student() for _ in range(3))
    course.instructor("labhour exercise pair", exercise, one.id, other.id)
    first = handed_in(one, exercise, HALF).json["submission"]
    kept = handed_in(other, exercise, SOUND)
    assert (kept.status, kept.json["score"]) == (0, None) and "stored and not run" in kept.err
    assert own(one, exercise)["grade"]["counting"] == kept.json["submission"]
    alone("labhour choose", first, expect=1)
    assert other("labhour choose --json", first).json["submission"] == first
    assert f"The upload that counts is {first}" in handed_in(one, exercise, FITTED).err
    handed_in(alone, exercise, FITTED)
    handed_in(alone, exercise, SOUND)
    tried = handed_in(alone, exercise, FITTED, "--try").json["submission"]
    assert "A try cannot" in alone("labhour choose", tried, expect=1).err

    close(course, exercise)
    assert "time is up" in one("labhour choose", kept.json["submission"], expect=1).err
    assert final(course, exercise, "--student", other.id).json["scored"] == 1
    assert [cell(course, exercise, each)["score"] for each in (one, other, alone)] == [0.5, 0.5, None]
    assert "teams to run: 1." in final(course, exercise).err
    assert cell(course, exercise, alone)["score"] == 1


def test_a_late_upload_counts_only_if_chosen_or_alone_and_then_pays_its_penalty(course):
    exercise = course.open("quiz", "late.days=2", "late.penalty_per_day=0.25")
    stays, chooses, late, extended = (course.student() for _ in range(4))
    set_time = f"labhour exercise set {exercise} --closes-at"
    for student in (stays, chooses):
        handed_in(student, exercise, HALF)
    course.instructor(set_time, datetime.now(UTC).isoformat(timespec="milliseconds"))
    sent = [handed_in(student, exercise, SOUND) for student in (stays, chooses, late, extended)]
    assert "1 day late. It counts, less 25%" in sent[2].err and "The upload that counts is" in sent[0].err
    assert "loses 25%" in chooses("labhour choose", sent[1].json["submission"]).out
    assert final(course, exercise).json["working"] == 4

    course.instructor("labhour exercise extend", exercise, extended.id, "--minutes", 600)
    course.instructor(f"labhour exercise set {exercise} late.days=0")
    assert [final(course, exercise).json[name] for name in ("scored", "working")] == [2, 1]
    course.instructor(f"labhour exercise set {exercise} late.days=2")
    close(course, exercise)
    final(course, exercise)
    assert [cell(course, exercise, one)["score"] for one in (stays, chooses, late, extended)] == [
        0.5,
        0.75,
        0.75,
        1,
    ]
    course.instructor("labhour grades override", exercise, stays.id, "0.9", "--reason", "Appeal.")
    assert cell(course, exercise, stays)["score"] == 0.9


def test_with_no_final_run_the_best_total_of_the_hidden_tasks_counts_at_once(course):
    exercise, student = course.open("quiz", "final=false", "require_server_run=false"), course.student()
    verdict = handed_in(student, exercise, HALF).json
    assert (verdict["score"], verdict["figures"]["score"], verdict["hidden_tasks"]["episodes"]) == (0.5, 1, 2)
    student.write({"agent.py": FITTED})
    assert (
        "Episodes: 2. Crashed: 2. Out of time: 0." in student("labhour submit", exercise, ".", expect=1).out
    )
    assert [own(student, exercise)["grade"][name] for name in ("score", "public_score")] == [0.5, 1]
    assert final(course, exercise, expect=1).json["errors"] == ["no_final_run"]
    on_laptop = student("labhour eval --json --hand-in", exercise, "--", "python", "agent.py").json
    assert [one["task"] for one in on_laptop["episodes"]] == ["easy"]


BREAKS_ON_REQUEST = """
@world.tool
def fragile(db):
    "Fail."
    return 1 / DIVISOR

DIVISOR = 0
"""


def test_an_error_is_listed_and_is_no_zero_and_a_mended_lab_has_it_run_again(course):
    write_world(course.stack.labs, QUIZ, BREAKS_ON_REQUEST, name="fragile", toml=LAB)
    exercise, student = course.open("fragile"), course.student()
    unlucky = 'post(os.environ["LABHOUR_TOOLS_URL"] + "/fragile", {}); print(word)'
    handed_in(student, exercise, knowing("plain", "-one-", otherwise=unlucky))
    close(course, exercise)
    for episodes in (2, 1):
        ran = final(course, exercise, expect=3)
        assert f"Episodes: {episodes}." in ran.err and [one["student"] for one in ran.json["erred"]] == [
            student.id
        ]
    assert [cell(course, exercise, student)[name] for name in ("score", "verdict")] == [None, "error"]
    write_world(course.stack.labs, QUIZ, BREAKS_ON_REQUEST, "DIVISOR = 1", name="fragile", toml=LAB)
    assert eventually(lambda: cell(course, exercise, student)["score"]) == 1


@pytest.mark.parametrize("wrong", ["1 / 0", "2"])
def test_a_labs_own_score_is_the_grade_and_one_that_fails_is_an_error_until_mended(course, wrong):
    def write(when_half):
        score = f"""
        @world.score
        def overall(episodes):
            scores = [each.score for each in episodes]
            return {when_half} if len(set(scores)) > 1 else min(scores)
        """
        write_world(course.stack.labs, QUIZ, score, name=f"own{len(wrong)}", toml=LAB)

    write(wrong)
    exercise, student = course.open(f"own{len(wrong)}", "final=false"), course.student()
    assert handed_in(student, exercise, HALF).json["reasons"] == ["world_failed"]
    write("0.125")
    assert eventually(lambda: cell(course, exercise, student)["score"]) == 0.125
    lines = course.instructor("labhour ledger --exercise", exercise).out.splitlines()
    assert sum(json.loads(line)["kind"] == "call" for line in lines) == 3

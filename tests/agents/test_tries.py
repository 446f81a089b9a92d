"""An agent that cannot run on the server costs no attempt, and a regrade can be seen first and taken back."""

from tests.agents.kit import HALF, LAB, LOOP, QUIZ, SOUND, cell, handed_in, own
from tests.worlds.kit import write_world


def test_a_try_is_practice_on_the_public_tasks(course):
    exercise, student = course.open("quiz", "final=false", "max_attempts=1"), course.student()
    ran = handed_in(student, exercise, SOUND, "--try")
    assert (ran.json["score"], [one["task"] for one in ran.json["episodes"]]) == (1, ["easy"])
    assert "uses no attempt" in ran.err
    standing = own(student, exercise)
    assert (standing["attempts_left"], standing["grade"]["score"], standing["grade"]["submissions"]) == (
        1,
        None,
        0,
    )
    assert '"attempt"' not in course.instructor("labhour ledger --exercise", exercise).out
    course.instructor("labhour exercise close", exercise)
    assert handed_in(student, exercise, SOUND, "--try").json["errors"] == ["exercise_closed"]


def test_a_crash_in_the_probe_uses_no_attempt_of_either_partner(course):
    exercise, student, partner = course.open("two", "max_attempts=1"), course.student(), course.student()
    course.instructor("labhour exercise pair", exercise, student.id, partner.id)
    for source, code in [
        ("import left_on_the_laptop", "import_missing"),
        ("open('prompt.md')", "agent_crashed"),
        (LOOP + "raise SystemExit(3)", "agent_crashed"),
    ]:
        verdict = handed_in(student, exercise, source).json
        assert (verdict["score"], verdict["warnings"], code in verdict["reasons"]) == (
            0,
            ["no_attempt_used"],
            True,
        )
        assert own(partner, exercise)["attempts_left"] == 1
    verdict = handed_in(student, exercise, LOOP).json
    assert (verdict["score"], len(verdict["episodes"])) == (1, 2)
    assert handed_in(partner, exercise, LOOP).json["errors"] == ["attempts_exhausted"]
    assert course.instructor("labhour regrade --rerun --json", exercise).json["changed"] == []
    assert course.instructor("labhour audit --json").json["mismatches"] == []


def test_a_wrong_answer_in_the_probe_does_use_the_attempt(course):
    exercise, student = course.open("desk", "max_attempts=1"), course.student()
    assert handed_in(student, exercise, "print('No.')").json["warnings"] == []
    assert own(student, exercise)["attempts_left"] == 0


def test_a_dry_run_changes_nothing_and_each_undo_takes_back_one_regrade(course):
    def write(share):
        edited = QUIZ.replace("e.answer == word", f"(e.answer == word) * (1 if mark == 'plain' else {share})")
        edited = edited.replace("@t.solution", "")
        write_world(course.stack.labs, edited, name="edited", toml=LAB)

    def changes(*options):
        report = course.instructor("labhour regrade --json", exercise, *options).json
        return sorted((one["score_before"], one["score_after"]) for one in report["changed"])

    def scores():
        return [cell(course, exercise, one)["score"] for one in students]

    write(1)
    exercise, students = (
        course.open("edited", "final=false", "live=off"),
        [course.student(), course.student()],
    )
    handed_in(students[0], exercise, SOUND)
    handed_in(students[1], exercise, HALF)
    ledger = course.instructor("labhour ledger --exercise", exercise).out
    write(0.5)
    assert changes("--dry-run") == [(0.5, 0.25), (1, 0.5)]
    assert "Episodes: 6." in course.instructor("labhour regrade --dry-run --rerun", exercise).out
    assert (scores(), course.instructor("labhour ledger --exercise", exercise).out) == ([1, 0.5], ledger)

    assert changes() == [(0.5, 0.25), (1, 0.5)]
    write(0.25)
    changes("--rerun")
    assert scores() == [0.25, 0.125]
    assert changes("--undo", "--student", students[0].id) == [(0.25, 0.5)]
    assert changes("--undo") == [(0.125, 0.25)]
    changes("--undo")
    assert scores() == [1, 0.5]
    assert "no regrade" in course.instructor("labhour regrade --undo", exercise, expect=1).err
    assert course.instructor("labhour audit --json").json["mismatches"] == []


def test_an_override_that_hides_later_work_is_told_to_both_sides(course):
    exercise, student = course.open("desk"), course.student()
    handed_in(student, exercise, "pass")
    course.instructor("labhour grades override", exercise, student.id, "0.3", "--reason", "For effort.")
    assert not cell(course, exercise, student)["later_work"]
    assert "set this grade by hand" in handed_in(student, exercise, LOOP).err
    assert (
        "30% by override, which hides later work"
        in course.instructor("labhour grades list --exercise", exercise).out
    )

"""Pairing adds credit, and never removes it."""

import pytest

from labhour_console import gradebook
from labhour_console.auth import principal_of_key
from labhour_console.operations.people import personal
from labhour_console.operations.work import exercises, submissions
from labhour_core.errors import Refusal
from labhour_store.keys import key
from tests.episodes.test_attempts import hand_in


def pair(room, *students):
    for student in students:
        room.student(student)
    exercises.pair(room.course(), exercise="ex", students=list(students))


def as_student(room, student):
    return room.course(principal_of_key(room.course(), room.cast.student(student)))


def status(room, student):
    [own] = submissions.status(as_student(room, student), "localhost").exercises
    return own.grade.score, own.attempts_left


def test_a_student_who_is_paired_again_keeps_their_grade_and_status_tells_the_truth(room):
    room.open(max_attempts=1)
    pair(room, "s0", "s1")
    verdict, _ = hand_in(room, student="s0")
    pair(room, "s1", "s2")
    assert [status(room, one) for one in ("s0", "s1", "s2")] == [(1, 0)] * 3
    assert room.student("s2").hand_in()["error"] == "attempts_exhausted"
    assert submissions.submission(as_student(room, "s1"), verdict["submission"]).verdict.score == 1
    with pytest.raises(Refusal, match="no such submission"):
        submissions.submission(as_student(room, "stranger"), verdict["submission"])


def test_what_an_earlier_partner_hands_in_afterwards_is_their_own(room):
    pair(room, "s0", "s1")
    hand_in(room, lambda run: run.end(run.solve(look=False)), student="s0")
    pair(room, "s1")
    hand_in(room, student="s0")
    assert [status(room, one)[0] for one in ("s0", "s1")] == [1, 0.625]


def test_work_that_was_on_time_by_a_partners_extension_stays_on_time(room):
    room.open(closes_at=room.store.db.now() - 1000)
    pair(room, "s0", "s1")
    exercises.extend(room.course(), exercise="ex", student="s0", minutes=60)
    hand_in(room, student="s1")
    pair(room, "s0", "s2")
    assert status(room, "s1")[0] == 1


def test_erasing_an_earlier_partner_changes_no_score(room):
    pair(room, "s0", "s1")
    hand_in(room, student="s0")
    pair(room, "s1", "s2")
    personal.erase_student(room.course(), student="s0", confirm="erase")
    cells = gradebook.column(room.store, room.store.exercises.get("ex"), ["s1", "s2"])
    assert [cell.score for cell in cells.values()] == [1, 1]
    assert room.store.db.redis.keys(key("credits", "*")) == []

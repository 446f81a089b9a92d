"""Who the room shows as stuck, and on which exercise's board."""

from dataclasses import replace

from tests.store.calls import call, refusal_of


def spend_a_session(store, session):
    call(store, session)
    assert refusal_of(call, store, session) == "turns_exhausted"


def test_a_refusal_shows_only_in_its_own_exercise(store, cast):
    cast.exercise()
    spend_a_session(store, cast.session(max_turns=1))
    store.exercises.save(replace(store.exercises.get("ex"), id="today"), "open")
    assert store.room.stuck("ex") == {"student": ["turns_exhausted"]}
    assert store.room.stuck("today") == {}


def test_an_id_that_is_not_open_shows_in_the_exercises_that_were(store, cast):
    cast.exercise()
    today = store.exercises.get("ex")
    store.exercises.save(replace(today, id="last-week", open=False), "close")
    for student, exercise in (("stale", "last-week"), ("mistyped", "xe")):
        refusal_of(cast.session, student, exercise)
    store.exercises.save(replace(today, id="next-week"), "open")
    assert store.room.stuck("ex") == {one: ["exercise_id_mismatch"] for one in ("stale", "mistyped")}
    assert store.room.board("ex").codes == [("exercise_id_mismatch", 2)]
    assert store.room.stuck("next-week") == {}


def test_a_student_who_goes_on_to_pass_is_not_stuck(store, cast):
    cast.exercise()
    spend_a_session(store, cast.session(max_turns=1))
    store.attempts.submit("ex", "student", b"zip")
    cast.grade("student", "pass")
    assert store.room.stuck("ex") == {}

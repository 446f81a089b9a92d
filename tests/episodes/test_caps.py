"""A cap of the class's never costs a student an attempt, a try or a point."""

import pytest

from labhour_console.operations.calls.alerts import budget_warnings
from labhour_core.models.offer import LiveModel, Offer, Price
from labhour_episodes.attempt import Drawn, Ended, Rerun
from labhour_grader.episodes.referee import why_wait
from labhour_grader.worker.overdue import end_overdue
from labhour_store.people.students import Holder
from labhour_store.records.audit import audit
from labhour_store.work.episodes import Opening
from tests.episodes.test_attempts import well
from tests.helpers import envelope
from tests.store.calls import call, refusal_of

PRICE = Price(input=1000, output=1000, cached_input=1000, cache_write=1000)
OFFER = Offer(models=(LiveModel(name="m", upstream="u", model="m", price=PRICE),), slots={"u": 2})


def ask_model(room, run, tokens=100):
    return call(room.store, run, tokens, model="live", prompt_tokens=tokens, max_output=10, offer=OFFER)


@pytest.mark.parametrize("caps", [{"class_tokens": 1000}, {"class_dollars": 1}])
def test_practice_stops_at_its_share_of_a_cap_and_attempts_have_the_rest(room, caps):
    room.open(live="all", practice_share=0.5, **caps)
    student = room.student()
    practice = student.practise()
    ask_model(room, practice, 450)
    assert refusal_of(ask_model, room, practice) == "practice_budget_exhausted"
    assert "Practice on a live model stops at 50%" in budget_warnings(room.course())[0]
    assert refusal_of(ask_model, room, room.cast.session()) == "practice_budget_exhausted"
    assert ask_model(room, next(student.episodes(student.hand_in())), 450).backend == "live"


@pytest.mark.parametrize("cap", ["class", "course"])
def test_an_attempt_waits_for_a_cap_to_be_raised_and_uses_no_try(room, cap):
    def set_cap(dollars):
        if cap == "class":
            room.open(live="all", max_attempts=1, class_dollars=dollars)
        else:
            room.store.spending.cap_course(dollars, "")

    room.open(live="all", max_attempts=1)
    student, other = room.student(), room.student("other")
    attempt = student.hand_in()
    for too_little in (0, 0.01, 0.02, 0.03):
        set_cap(too_little)
        run = next(student.episodes(attempt))
        assert refusal_of(ask_model, room, run) == f"{cap}_budget_exhausted"
        run.end()
        assert student.post(f"/v1/attempts/{attempt['id']}/episodes")[1]["error"] == "attempt_waiting"
    assert f"{cap}'s budget" in why_wait(room.store, "ex", "live")
    assert "Attempts at ex wait" in budget_warnings(room.course())[0]
    assert "id" in other.hand_in(), "it starts, so that waiting cannot make it late"
    for _ in range(30):
        room.time_passes(attempt, 3)
        student.post(f"/v1/attempts/{attempt['id']}/episodes")
    end_overdue(room.store)

    set_cap(100)
    assert budget_warnings(room.course()) == []
    for run in student.episodes(attempt):
        ask_model(room, run)
        well(run)
    student.end(attempt)
    assert room.verdict()["score"] == 1
    assert {run.tries for run in room.store.attempts.get(attempt["id"]).runs} == {1}


def test_a_rerun_draws_on_no_allowance(room):
    room.open(live="all", allowance={"turns": 0})
    room.cast.student("s")
    store = room.store
    version = room.course().catalog.get(store.exercises.get("ex").lab).sha256()
    attempt = store.attempts.start("ex", "s", "server", version, "live")
    for told in (None, Rerun(version, "live")):
        if told:
            store.attempts.advance(attempt, Ended())
            room.cast.grade("s", "fail")
            store.attempts.advance(attempt, told)
        due = store.attempts.advance(attempt, Drawn((("greet", 1),))).runs[0]
        run = store.episodes.begin_run(
            Opening(Holder("s", ""), envelope()), store.attempts.get(attempt), due, "live"
        )
        if told:
            assert ask_model(room, run).backend == "live"
        else:
            assert refusal_of(ask_model, room, run) == "allowance_exhausted"
    assert store.episodes.get(run.session_id).attempt == attempt
    assert audit(store.db, store.ledger).mismatches == []

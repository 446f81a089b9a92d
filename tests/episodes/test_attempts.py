"""What makes an attempt fair."""

import io
from functools import partial

import pytest

from labhour_console.operations.work import regrading, results
from labhour_episodes.attempt import Regrade, Rerun
from labhour_episodes.runner import crash
from labhour_episodes.steps import Ending, interrupted
from labhour_grader.episodes.referee import Referee
from labhour_grader.worker import upkeep
from labhour_grader.worker.overdue import end_overdue
from labhour_store.keys import key
from labhour_store.records import backup
from labhour_store.records.audit import audit
from labhour_store.records.removal import purge
from tests.episodes.kit import DESK, Run
from tests.helpers import envelope
from tests.store.calls import call, refusal_of


def well(run):
    run.end(run.solve())


def crashing_on_refunds(run):
    if "Refund" in run.prompt:
        run.call("crash")
    run.end(run.solve() if "Say" in run.prompt else "")


def hand_in(room, agent=well, student="student"):
    """The verdict, and the prompts that were run."""
    student, prompts = room.student(student), []
    attempt = student.hand_in()
    for run in student.episodes(attempt):
        prompts.append(run.prompt)
        agent(run)
    student.end(attempt)
    return room.verdict(student.id), prompts


def regraded(room, verdict):
    room.store.attempts.advance(verdict["submission"], Regrade())
    return room.verdict()


def test_an_attempt_is_every_task_so_many_times_and_its_score_is_their_mean(room):
    room.open(repeats=2, pass_mark=0.6)
    verdict, prompts = hand_in(room, lambda run: run.end(run.solve(look=False)))
    assert len(set(prompts)) == 4
    assert (verdict["verdict"], verdict["score"], verdict["ran_on"]) == ("pass", 0.625, "laptop")
    assert sorted((one["task"], one["verdict"]) for one in verdict["episodes"]) == [
        *[("damaged", "fail")] * 2,
        *[("greet", "pass")] * 2,
    ]


def test_an_episode_that_is_left_unfinished_or_never_begun_counts_as_0(room):
    room.open(repeats=2)
    student = room.student()
    attempt = student.hand_in()
    episodes = student.episodes(attempt)
    well(next(episodes))
    next(episodes).solve()
    student.end(attempt)
    verdict = room.verdict()
    assert (verdict["score"], verdict["reasons"]) == (0.25, ["episode_unfinished"])


def test_stopping_at_a_hard_task_and_starting_again_wins_nothing(room):
    student = room.student()
    first = student.hand_in()
    seen = next(student.episodes(first))
    verdict, prompts = hand_in(room)
    assert (verdict["submission"], verdict["score"]) == (first["id"], 0.5)
    assert len(prompts) == 1 and seen.prompt not in prompts


def outage_on_refunds(room):
    def agent(run):
        if "Refund" in run.prompt:
            room.store.episodes.ledger(run.id).add_fault(interrupted("The class was away"))
        run.end(run.solve() if "Say" in run.prompt else "")

    return agent


def allow_retry(room, **student):
    return results.allow_retry(room.course(), exercise="ex", reason="mended", **student)


def test_only_the_stacks_errors_are_run_again_and_on_fresh_values(room):
    room.open(max_attempts=1)
    spoil = outage_on_refunds(room)
    erred, prompts = hand_in(room, lambda run: spoil(run) if "Refund" in run.prompt else run.end("no"))
    assert (erred["verdict"], erred["score"]) == ("error", None)
    verdict, [again] = hand_in(room)
    assert "Refund" in again and again not in prompts
    assert (verdict["submission"], verdict["score"]) == (erred["submission"], 0.5)
    assert room.student().hand_in()["error"] == "attempts_exhausted"


@pytest.mark.parametrize("mend", ["edit", "staff"])
def test_making_a_tool_raise_is_no_new_draw_until_the_lab_is_edited_or_staff_allow_it(room, mend):
    room.open(max_attempts=1)
    erred, _ = hand_in(room, crashing_on_refunds)
    refused = room.student().hand_in()
    assert (erred["verdict"], refused["error"]) == ("error", "attempts_exhausted")
    assert "mend the lab" in refused["message"]
    room.write(*DESK, "# mended") if mend == "edit" else allow_retry(room)
    verdict, prompts = hand_in(room)
    assert (verdict["submission"], verdict["score"], len(prompts)) == (erred["submission"], 1, 1)


def test_an_answer_that_made_a_check_raise_is_scored_and_not_redone_when_that_is_mended(room):
    room.write(*(part.replace("e.answer == word", "int(e.answer)") for part in DESK))
    erred, _ = hand_in(room, lambda run: run.end(run.solve() + "?"))
    room.write(*DESK)
    verdict, prompts = hand_in(room)
    assert (erred["verdict"], verdict["submission"]) == ("error", erred["submission"])
    assert (verdict["score"], prompts) == (0.5, [])


def test_after_three_tries_staff_decide(room):
    room.open(max_attempts=1)
    verdicts = [hand_in(room, outage_on_refunds(room))[0] for _ in range(3)]
    assert ["tries_exhausted" in one["reasons"] for one in verdicts] == [False, False, True]
    assert room.student().hand_in()["error"] == "attempts_exhausted"
    assert allow_retry(room) == results.Retried(["student"], on_laptops=["student"])
    verdict, prompts = hand_in(room)
    assert (verdict["score"], len(prompts)) == (1, 1)
    room.store.attempts.grant("ex", ["student"], "why not")
    assert hand_in(room)[0]["submission"] != verdict["submission"]


def test_nothing_renews_a_laptops_time_and_after_it_an_erred_attempt_is_for_staff(room):
    room.open(max_attempts=1)
    first = room.student().hand_in()
    assert 33 * 60 < first["seconds_left"] <= 34 * 60
    room.time_passes(first, 30)
    erred, _ = hand_in(room, outage_on_refunds(room))
    assert room.student().hand_in()["seconds_left"] <= 4 * 60
    room.time_passes(first, 5)
    assert list(room.student().episodes(first)) == []
    end_overdue(room.store)
    assert room.verdict()["reasons"][0] == "time_is_up"
    assert room.student().hand_in()["error"] == "attempts_exhausted"
    allow_retry(room)
    verdict, prompts = hand_in(room)
    assert (verdict["submission"], verdict["score"], len(prompts)) == (erred["submission"], 1, 1)


def test_an_attempt_that_was_only_started_is_graded_as_it_stands_when_its_time_is_up(room, monkeypatch):
    monkeypatch.setattr("labhour_grader.worker.overdue._STILL_AT_WORK_MS", -120_000)
    attempt = room.student().hand_in()
    well(next(room.student().episodes(attempt)))
    room.time_passes(attempt, 35)
    room.open(require_server_run=True)
    assert room.student().hand_in()["error"] == "attempt_running"
    end_overdue(room.store)
    assert room.verdict()["score"] == 0.5
    assert room.student().hand_in()["error"] == "server_run_required"
    assert allow_retry(room).students == []
    allow_retry(room, student="student")
    assert hand_in(room)[0]["score"] == 1


def test_one_that_is_still_at_work_when_its_time_is_up_is_for_staff(room):
    attempt = room.student().hand_in()
    next(room.student().episodes(attempt)).call("tally")
    room.time_passes(attempt, 35)
    end_overdue(room.store)
    assert room.verdict()["reasons"] == ["time_is_up", "episode_interrupted"]


def test_an_attempt_on_a_live_model_waits_while_only_the_scripted_one_is_on(room):
    room.open(live="all", max_attempts=1)
    student, switch = room.student(), partial(room.store.room.switch, "fixture_only", reason="")
    switch(True)
    assert student.hand_in()["error"] == "attempt_waiting"
    switch(False)
    attempt = student.hand_in()
    room.open(max_attempts=1)
    switch(True)
    assert student.post(f"/v1/attempts/{attempt['id']}/episodes")[1]["error"] == "attempt_waiting"
    switch(False)
    verdict, _ = hand_in(room)
    assert (attempt["graded_on"], verdict["graded_on"], verdict["score"]) == ("live", "live", 1)
    assert {run.tries for run in room.store.attempts.get(attempt["id"]).runs} == {1}


def test_what_is_refused_costs_no_attempt(room):
    room.open(max_attempts=1)
    student = room.student()
    assert "error" in student.hand_in(envelope=envelope(max_turns=999))
    room.store.room.switch("paused", True, "")
    assert student.hand_in()["error"] == "class_paused"
    room.store.room.switch("paused", False, "")
    room.open(max_attempts=1, require_server_run=True)
    assert student.hand_in()["error"] == "server_run_required"
    assert room.store.accounts.get("ex", "student").attempts == 0


def test_lateness_goes_by_the_start_and_an_attempt_may_finish_after_the_closing_time(room):
    student = room.student()
    attempt = student.hand_in()
    room.open(closes_at=room.store.submissions.get(attempt["id"]).submitted_at)
    for run in student.episodes(attempt):
        assert call(room.store, run)
        well(run)
    student.end(attempt)
    assert room.verdict()["score"] == 1
    late, _ = hand_in(room)
    window = room.store.windows.get(room.store.exercises.get("ex"), "student")
    started = [room.store.submissions.get(one).submitted_at for one in (attempt["id"], late["submission"])]
    assert list(map(window.is_late, started)) == [False, True]


def test_practice_cannot_use_up_an_attempts_allowance(room):
    room.open(live="all", allowance={"turns": 1})
    student = room.student()
    practice = student.practise()
    call(room.store, practice, model="live")
    assert refusal_of(call, room.store, practice, model="live") == "allowance_exhausted"
    run = next(student.episodes(student.hand_in()))
    assert call(room.store, run, model="live").backend == "live"
    assert refusal_of(call, room.store, run, model="live") == "allowance_exhausted"


def test_scripted_false_refuses_the_scripted_model(room):
    room.open(live="all", scripted=False)
    run = room.student().practise("greet")
    assert refusal_of(call, room.store, run) == "scripted_not_allowed"
    assert call(room.store, run, model="any-name").backend == "live"
    assert run.end()["verdict"] == "fail"


def test_a_regrade_scores_the_recorded_calls_under_the_new_checks(room):
    verdict, _ = hand_in(room, lambda run: run.end(run.solve(look=False)))
    calls = room.cast.events("tool")
    room.write(*(part.replace("points=3", "points=1") for part in DESK))
    assert (verdict["score"], regraded(room, verdict)["score"]) == (0.625, 0.75)
    assert room.cast.events("tool") == calls


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ('{"refunded": cents}', '{"paid": cents}', "replay_differs"),
        ("e.before(", "e.nothing(", "world_failed"),
    ],
)
def test_a_regrade_that_gets_other_results_says_so_and_leaves_the_grade_alone(room, old, new, code):
    verdict, _ = hand_in(room)
    room.write(*(part.replace(old, new).replace("e.answer == word", "False") for part in DESK))
    assert regraded(room, verdict) == verdict
    assert room.store.submissions.get(verdict["submission"]).regrade_error.code == code
    assert [event["score"] for event in room.cast.events("episode")] == [1, 1]


def test_a_regrade_gives_a_score_to_an_episode_whose_check_has_been_mended(room):
    room.write(*(part.replace("e.before(", "e.nothing(") for part in DESK))
    verdict, _ = hand_in(room)
    room.write(*DESK)
    assert (verdict["verdict"], regraded(room, verdict)["score"]) == ("error", 1)


def test_an_outage_stays_an_error_in_a_regrade_and_blocks_none_if_it_did_no_harm(room):
    def after_an_outage(look):
        def agent(run):
            room.store.episodes.ledger(run.id).add_fault(interrupted("The class was away"))
            run.end(run.solve(look))

        return agent

    unharmed, _ = hand_in(room, after_an_outage(look=True))
    spoiled, _ = hand_in(room, after_an_outage(look=False))
    room.write(*(part.replace("e.answer == word", "False") for part in DESK))
    assert (unharmed["score"], regraded(room, unharmed)["score"]) == (1, 0.5)
    assert (spoiled["verdict"], regraded(room, spoiled)["verdict"]) == ("error", "error")


def report_of_regrade(room):
    since = regrading.regrade(room.course(), exercise="ex").since
    room.verdict()
    return regrading.regrade_report(room.course(), exercise="ex", since=since)


def test_an_attempt_keeps_its_version_of_the_lab_and_a_regrade_names_the_task_that_is_gone(room):
    student = room.student()
    attempt = student.hand_in()
    room.write(*(part.replace("def greet", "def welcome") for part in DESK))
    for run in student.episodes(attempt):
        well(run)
    student.end(attempt)
    assert room.verdict()["score"] == 1
    report = report_of_regrade(room)
    assert [kept.why for kept in report.kept] == [
        "The lab no longer has the task greet, which is in this attempt."
    ]
    assert report.lacking == [regrading.Lacking("welcome", ["student"])]


def test_a_regrade_says_who_sat_the_lab_before_a_task_was_added(room):
    hand_in(room)
    room.write(*DESK, 'world.task(name="again")(greet)')
    report = report_of_regrade(room)
    assert (report.regraded, report.kept, report.lacking) == (
        1,
        [],
        [regrading.Lacking("again", ["student"])],
    )


def run_on_server(room, referee, attempt, agent):
    exercise = room.store.exercises.get("ex")
    room.store.attempts.advance(attempt, referee.draw(exercise, referee.world_of(exercise)))
    while begun := referee.next_episode(attempt):
        referee.end_episode(begun.session_id, agent(begun))
    return room.verdict()


def start_on_server(room):
    room.student()
    return room.store.attempts.start(
        "ex", "student", "server", room.labs().get("desk").sha256(), "scripted", packet=b"zip"
    )


def test_a_rerun_that_errs_keeps_the_earlier_grading_whole_and_one_that_succeeds_is_no_failure(room, worlds):
    def greeting(begun):
        return Ending(begun.prompt[4:-1])

    referee, attempt, attempts = (
        Referee(room.store, room.labs(), worlds),
        start_on_server(room),
        room.store.attempts,
    )
    first = run_on_server(room, referee, attempt, greeting)
    rerun = Rerun(first["lab_sha256"], "scripted")
    attempts.advance(attempt, rerun)
    lost = Ending(cause=interrupted("The class was away").cause, blame="stack")
    assert run_on_server(room, referee, attempt, lambda _: lost) == first
    assert attempts.get(attempt).regrade_error.code == "tries_exhausted"
    again = regraded(room, first)
    assert (again["score"], again["episodes"]) == (0.5, first["episodes"])

    room.write(*(part.replace("def greet", "def welcome") for part in DESK))
    assert report_of_regrade(room).kept
    attempts.advance(attempt, Rerun(room.labs().get("desk").sha256(), "scripted"))
    assert run_on_server(room, referee, attempt, greeting)["episodes"] != first["episodes"]
    assert attempts.get(attempt).regrade_error is None


def test_the_server_runs_the_labs_errors_again_when_it_is_edited(room, worlds):
    room.write(*(part.replace("t.db = {}\n", "t.db = 1 / 0\n") for part in DESK))
    referee, attempt = Referee(room.store, room.labs(), worlds), start_on_server(room)
    assert run_on_server(room, referee, attempt, lambda _: Ending())["reasons"] == ["world_failed"]
    upkeep._resume_mended(room.store, room.labs(), {})
    assert room.store.attempts.get(attempt).work is None
    room.write(*DESK)
    upkeep._resume_mended(room.store, room.labs(), {})
    assert run_on_server(room, referee, attempt, lambda begun: Ending(begun.prompt[4:-1]))["score"] == 0.5
    assert room.store.attempts.awaiting_edit() == []


def test_a_server_episode_answers_only_to_its_key_and_no_laptop_can_end_it(room, worlds):
    student, referee = room.student(), Referee(room.store, room.labs(), worlds)
    attempt, exercise = start_on_server(room), room.store.exercises.get("ex")
    room.store.attempts.advance(attempt, referee.draw(exercise, referee.world_of(exercise)))
    run = Run(student, referee.next_episode(attempt)._asdict())
    statuses = [student.post(f"/s/{run.id}/tally", key=shown)[0] for shown in ("", student.key, run.api_key)]
    assert statuses == [404, 404, 200]
    for path in (f"episodes/{run.id}/end", f"attempts/{attempt}/episodes", f"attempts/{attempt}/end"):
        assert student.post(f"/v1/{path}", {"answer": ""})[0] == 404
    referee.settle(room.store.attempts.get(attempt), ours=True)  # as after the grader's crash
    prompts = []
    verdict = run_on_server(
        room, referee, attempt, lambda begun: prompts.append(begun.prompt) or Ending(cause=crash(1))
    )
    assert (verdict["score"], verdict["ran_on"], verdict["evidence"], prompts[-1]) == (
        0,
        "server",
        "server",
        run.prompt,
    )


def test_an_attempt_goes_on_from_a_backup_and_a_purge_leaves_no_seed(room):
    student = room.student()
    attempt = student.hand_in()
    run = next(student.episodes(attempt))
    run.call("dump", size=50_000)
    answer, saved = run.solve(), b"".join(backup.dump(room.store))
    purge(room.store)
    assert room.store.db.redis.keys() == [key("format")]
    backup.restore(room.store, io.BytesIO(saved))
    room.restart()
    assert run.end(answer)["score"] == 1
    verdict = hand_in(room)[0]
    assert (verdict["submission"], regraded(room, verdict)["score"]) == (attempt["id"], 1)


def test_the_audit_finds_a_lost_seed_a_lost_call_and_a_wrong_count_of_attempts(room):
    session = hand_in(room)[0]["episodes"][0]["session"]
    redis = room.store.db.redis
    tampered = [("episode", session, "seed", None), ("episode", session, "calls", 9)]
    tampered += [("episode", session, "grade", '{"score":0.5}'), ("account", "ex:student", "attempts", 0)]
    for family, name, field, value in tampered:
        before = redis.hget(key(family, name), field) or 0
        redis.hdel(key(family, name), field) if value is None else redis.hset(key(family, name), field, value)
        assert audit(room.store.db, room.store.ledger).mismatches, field
        redis.hset(key(family, name), field, before)

"""What makes an attempt fair."""

import io

import pytest

from labhour_core.errors import Refusal
from labhour_core.models.offer import Usage
from labhour_core.results.verdict import Finding
from labhour_grader.episodes import Referee
from labhour_store import Settlement
from labhour_store.calls.admission import Failure
from labhour_store.keys import key
from labhour_store.records import backup
from labhour_store.records.audit import audit
from labhour_store.records.removal import purge
from labhour_store.work.labs import Labs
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
    room.store.submissions.regrade("ex", [verdict["submission"]], "")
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


def test_provoking_an_error_wins_no_fresh_tasks_and_finished_episodes_stand(room):
    room.open(max_attempts=1)
    erred, prompts = hand_in(
        room, lambda run: crashing_on_refunds(run) if "Refund" in run.prompt else run.end("no")
    )
    assert (erred["verdict"], erred["score"]) == ("error", None)
    verdict, again = hand_in(room)
    assert again == [prompt for prompt in prompts if "Refund" in prompt]
    assert (verdict["submission"], verdict["score"]) == (erred["submission"], 0.5)
    assert room.student().hand_in()["error"] == "attempts_exhausted"


def test_after_three_tries_staff_decide(room):
    room.open(max_attempts=1)
    verdicts = [hand_in(room, crashing_on_refunds)[0] for _ in range(3)]
    assert ["tries_exhausted" in one["reasons"] for one in verdicts] == [False, False, True]
    assert room.student().hand_in()["error"] == "attempts_exhausted"
    room.store.attempts.allow_more_tries([room.store.attempts.get(verdicts[0]["submission"])], "mended")
    verdict, prompts = hand_in(room)
    assert (verdict["score"], len(prompts)) == (1, 1)
    room.store.attempts.grant("ex", ["student"], "why not")
    assert hand_in(room)[0]["submission"] != verdict["submission"]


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


def failed(outcome, failure=None):
    return Settlement(outcome, Usage(), 1, produced=False, failure=failure)


@pytest.mark.parametrize(
    ("endings", "limits", "verdict"),
    [
        ([failed("upstream_error", Failure(503, ""))], {}, "error"),
        ([failed("upstream_error", Failure(429, ""))], {}, "error"),
        ([failed("upstream_error", Failure(400, "no_credit", lasting=True))], {}, "error"),
        ([failed("upstream_error", Failure(400, "context_length_exceeded"))], {}, "fail"),
        ([failed("upstream_error", Failure(503, "")), None], {}, "fail"),
        ([failed("upstream_error", Failure(503, "")), None, None], {"max_turns": 2}, "error"),
        ([None, None, None], {"max_turns": 2}, "fail"),
        ([failed("timed_out")], {"timeout_seconds": 60}, "error"),
        ([failed("timed_out")], {"timeout_seconds": 5}, "fail"),
        ([failed("disconnected")], {}, "fail"),
    ],
)
def test_an_outage_is_an_error_and_what_the_agent_caused_is_not(room, endings, limits, verdict):
    run = room.student().practise("greet", envelope=envelope(**limits))
    for ending in endings:
        try:
            call(room.store, run, ending=ending)
        except Refusal as refusal:
            assert refusal.code == "turns_exhausted"
    assert run.end("wrong")["verdict"] == verdict


def test_a_pause_or_a_spent_class_budget_is_an_error_unless_the_agent_scored_all_the_same(room):
    room.open(live="all", class_tokens=0)
    spent, paused, unharmed = (room.student().practise("greet") for _ in range(3))
    assert refusal_of(call, room.store, spent, model="live") == "class_budget_exhausted"
    room.store.room.switch("paused", True, "")
    assert {refusal_of(call, room.store, run) for run in (paused, unharmed)} == {"class_paused"}
    assert [spent.end()["verdict"], paused.end()["verdict"]] == ["error", "error"]
    assert unharmed.end(unharmed.solve())["score"] == 1


def test_a_restart_is_an_error_only_for_an_agent_that_it_stopped(room):
    stopped, went_on = room.student().practise(), room.student().practise()
    room.restart()
    assert went_on.end(went_on.solve(look=False))["score"] == 0.25
    assert stopped.end()["error"]["code"] == "episode_interrupted"


def test_an_episode_that_ends_while_the_proxy_is_away_is_an_error_unless_it_scored_1(room):
    stopped, finished = room.student().practise(), room.student().practise()
    answer = finished.solve()
    room.proxy_is_up = False
    assert stopped.end()["error"]["code"] == "episode_interrupted"
    assert finished.end(answer)["score"] == 1


def test_an_attempt_that_the_stack_cut_short_is_an_error_and_can_be_finished_later(room):
    student = room.student()
    attempt = student.hand_in()
    well(next(student.episodes(attempt)))
    room.restart()
    room.app.test_client().get("/healthz")
    room.store.db.redis.zadd(key("attempt_ends"), {attempt["id"]: 0})
    room.store.attempts.end_idle()
    assert room.verdict()["verdict"] == "error"
    verdict, prompts = hand_in(room)
    assert (verdict["submission"], verdict["score"], len(prompts)) == (attempt["id"], 1, 1)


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


def test_an_outage_stays_an_error_in_a_regrade_after_the_lab_is_given_more_time(room):
    def timed_out(run):
        call(room.store, run, ending=failed("timed_out"))
        run.end()

    verdict, _ = hand_in(room, timed_out)
    (room.folder / "desk/lab.toml").write_text('title = "Desk"\n[envelope]\ntimeout_seconds = 120\n')
    room.open(bands={"timeout_seconds": [5, 120]})
    again = regraded(room, verdict)
    assert again["lab_sha256"] != verdict["lab_sha256"]
    assert (verdict["verdict"], again["verdict"], again["score"]) == ("error", "error", None)


def test_a_server_episode_answers_only_to_its_key_and_no_laptop_can_end_it(room, worlds):
    student, referee = room.student(), Referee(room.store, Labs(room.store, room.folder), worlds)
    attempt = room.store.attempts.start("ex", "student", "server", b"a zip")
    assert referee.resume(attempt) == 2
    run = Run(student, referee.next_episode(attempt)._asdict())
    statuses = [student.post(f"/s/{run.id}/tally", key=shown)[0] for shown in ("", student.key, run.api_key)]
    assert statuses == [404, 404, 200]
    for path in (f"episodes/{run.id}/end", f"attempts/{attempt}/episodes", f"attempts/{attempt}/end"):
        assert student.post(f"/v1/{path}", {"answer": ""})[0] == 404
    assert referee.resume(attempt) == 2  # as after the grader's crash
    while begun := referee.next_episode(attempt):
        referee.end_episode(begun.session_id, "", theirs=Finding("agent_crashed", "", "It crashed."))
    room.store.attempts.end(attempt)
    verdict = room.verdict()
    assert (verdict["score"], verdict["ran_on"]) == (0, "server")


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

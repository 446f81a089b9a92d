"""One episode: what its tools do, and what it scores."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from labhour_core.inputs.text import clip
from labhour_core.limits import MIB
from labhour_core.models.offer import Usage
from labhour_episodes.host.pool import Worlds
from labhour_store import Settlement
from labhour_store.keys import key
from tests.episodes.kit import DESK
from tests.helpers import envelope
from tests.store.calls import call


def earned(graded):
    return {check["name"]: check["earned"] for check in graded["checks"]}


def test_the_server_scores_what_it_executed_with_partial_credit(room):
    right, wrong = room.student().practise(), room.student().practise()
    assert right.end(right.solve())["score"] == 1
    graded = wrong.end(wrong.solve(look=False))
    assert (graded["verdict"], graded["score"]) == ("fail", 0.25)
    assert graded["checks"][0] == {"name": "refunded", "earned": 0, "possible": 3, "hint": "Refund it all."}
    assert room.store.submissions.of("ex", ["student"]) == []


def test_a_neighbours_recorded_calls_score_0(room):
    theirs, mine = room.student("neighbour").practise(), room.student().practise()
    answer = theirs.solve()
    assert theirs.end(answer)["score"] == 1
    for made in room.cast.events("tool", student="neighbour"):
        mine.call(made["name"], **made["args"])
    assert mine.end(answer)["score"] == 0


def test_twenty_calls_at_once_apply_one_at_a_time_and_none_is_lost(room):
    run = room.student().practise()
    with ThreadPoolExecutor(20) as pool:
        replies = list(pool.map(lambda _: run.call("tally"), range(20)))
    assert sorted(replies) == [(200, count) for count in range(1, 21)]
    assert [call["result"] for call in room.cast.events("tool")] == list(range(1, 21))


def test_twenty_calls_to_two_tool_servers_each_apply_once(room, monkeypatch):
    run, first = room.student().practise(), room.app
    with Worlds() as other_workers:
        monkeypatch.setattr("labhour_tools.app.Worlds", lambda: other_workers)
        room.restart()

        def note(number):
            app = (first, room.app)[number % 2]
            reply = app.test_client().post(f"/s/{run.id}/note", json={"word": str(number)})
            return reply.status_code, reply.json

        with ThreadPoolExecutor(20) as pool:
            replies = list(pool.map(note, range(20)))
        assert run.end(run.solve())["score"] == 1
    order = [made["args"]["word"] for made in room.cast.events("tool")[:20]]
    assert sorted(map(int, order)) == list(range(20))
    assert sorted(replies, key=lambda reply: len(reply[1])) == [
        (200, order[:count]) for count in range(1, 21)
    ]


@pytest.mark.parametrize(
    ("reply", "printed", "taken"),
    [
        (
            "It is 12.\n\nAnything else?",
            "working\nIt is 12.\r\n\r\nAnything else?\n",
            "It is 12.\n\nAnything else?",
        ),
        ("It is 12.\nAnything else?", "Answer: It is 12.\nAnything else?", "Anything else?"),
        ("It is 12.\nAnything else?", "It is 12.\nAnything else?\n12", "12"),
        ("It is 12.", "working\nIt is 12.", "It is 12."),
        ("a\n" * 3000 + "end", "working\n" + "a\n" * 3000 + "end", "a\n" * 3000 + "end"),
    ],
    ids=["whole", "not whole lines", "more after it", "one line", "longer than the ledger keeps"],
)
def test_a_reply_of_several_lines_that_is_printed_last_is_the_answer(room, reply, printed, taken):
    run = room.student().practise("greet")
    call(room.store, run, ending=Settlement("ok", Usage(), 1, reply))
    assert run.end(printed=printed)["answer"] == clip(taken, 300)
    assert room.store.episodes.get(run.id).ending.answer == taken


def test_an_exit_code_scores_0_as_on_the_server(room):
    run = room.student().practise()
    graded = run.end(run.solve(), status=1)
    assert (graded["score"], graded["checks"][-1]["findings"][0]["code"]) == (0, "agent_crashed")


def test_episodes_never_share_state(room):
    runs = [room.student().practise(), room.student().practise(), room.student("other").practise()]
    assert [run.call("tally")[1] for _ in range(2) for run in runs] == [1, 1, 1, 2, 2, 2]
    assert len({run.prompt for run in runs}) == 3


@pytest.mark.parametrize("args", [{"cents": "many"}, {}, {"cents": 1.5}, {"cents": 1, "note": "cents"}])
def test_bad_arguments_get_a_400_that_names_the_field_and_change_nothing(room, args):
    run = room.student().practise()
    status, body = run.call("refund", order_id="another", **args)
    assert (status, body["error"]) == (400, "invalid_arguments")
    assert ("note" if "note" in args else "cents") in body["message"]
    assert run.end(run.solve())["score"] == 1


def test_a_large_result_is_served_and_replayed(room):
    run = room.student().practise()
    assert run.call("dump", size=MIB) == (200, "x" * MIB)
    assert run.end(run.solve())["score"] == 1
    assert len(json.dumps(room.cast.events("tool"))) < 2000


def test_a_key_in_the_arguments_is_stored_nowhere(room):
    student = room.student()
    run = student.practise()
    run.call("refund", order_id=student.key, cents=1)
    run.end(student.key)
    stored = [room.store.blobs.get(name).decode(errors="replace") for name in room.store.blobs.kept()]
    assert student.key not in str([stored, list(room.store.ledger.events()), room.store.episodes.get(run.id)])


def test_an_episode_has_a_limit_of_calls(room, monkeypatch):
    monkeypatch.setattr("labhour_episodes.episode.EPISODE_TOOL_CALLS", 2)
    run = room.student().practise()
    answer = run.solve()
    assert run.call("tally")[1]["error"] == "episode_full"
    assert run.end(answer)["score"] == 1


def test_nothing_changes_an_episode_once_it_has_ended(room):
    run = room.student().practise("greet")
    assert run.end("wrong")["score"] == 0
    assert run.call("tally")[0] == 404
    assert run.end(run.solve())["score"] == 0


def test_a_fault_in_the_world_is_an_error_whose_traceback_only_staff_get(room):
    run = room.student().practise()
    answer, (status, told) = run.solve(), run.call("crash")
    graded = run.end(answer)
    assert (status, told["error"], graded["verdict"], graded["score"]) == (500, "world_failed", "error", None)
    assert "private" not in str([told, graded, list(room.store.ledger.events())])
    assert "RuntimeError: the private reason" in room.store.episodes.latest_failure("ex").traceback


def test_a_world_whose_results_do_not_follow_from_the_seed_is_an_error(room):
    room.write(*DESK, "import os\n@world.tool\ndef dice(db):\n    return os.urandom(8).hex()")
    run = room.student().practise()
    run.call("dice")
    assert run.end(run.solve())["error"]["code"] == "replay_differs"


def test_an_episode_keeps_the_version_of_the_lab_that_it_began_on(room):
    run = room.student().practise()
    room.write(*(part.replace("points=3", "points=9").replace('{"refunded": cents}', "0") for part in DESK))
    room.restart()
    assert earned(run.end(run.solve())) == {"refunded": 3, "looked first": 1}


def test_tools_are_listed_and_called_over_http_and_mcp(room):
    run = room.student().practise()
    listed = room.app.test_client().get(f"/s/{run.id}").json["tools"]
    assert listed[0] == {
        "name": "get_order",
        "description": "Look up an order.",
        "parameters": listed[0]["parameters"],
        "route": "/get_order",
    }
    assert listed[0]["parameters"]["required"] == ["order_id"]
    over_mcp = run.call("mcp", jsonrpc="2.0", id=1, method="tools/list")[1]["result"]["tools"]
    assert [tool["name"] for tool in over_mcp] == [tool["name"] for tool in listed]
    called = run.call("mcp", jsonrpc="2.0", id=2, method="tools/call", params={"name": "tally"})[1]
    assert (called["result"]["content"][0]["text"], run.call("tally")[1]) == ("1", 2)
    assert run.call("faults/500/tally")[0] == 500 and run.call("tally")[1] == 3


def test_a_packet_labs_tools_are_listed_too(room):
    room.cast.exercise("clock")
    tools_url = f"/s/{room.cast.session(exercise='clock').session_id}"
    [tool] = room.app.test_client().get(tools_url).json["tools"]
    assert room.send(tools_url + tool["route"], {"sku": "WID-2044", "warehouse": "east"}, "")[0] == 200
    assert room.app.test_client().get(f"{tools_url}/mcp").status_code == 405
    assert room.student().post("/v1/exercises/clock/episodes")[1]["error"] == "not_a_world"


def test_outside_an_episode_a_worlds_tools_say_what_to_do(room):
    status, body = room.send(f"/s/{room.cast.session().session_id}/tally", {}, "")
    assert (status, body["error"]) == (400, "no_episode")
    assert room.send("/tally", {}, "")[0] == 404


def test_nobody_else_can_end_an_episode_and_no_student_can_ask_for_its_script(room):
    student = room.student()
    run = student.practise()
    assert room.student("other").post(f"/v1/episodes/{run.id}/end", {"answer": ""})[0] == 404
    for shown in ("", student.key, run.api_key, run.id):
        assert student.post(f"/v1/episodes/{run.id}/script", key=shown)[0] == 401


def test_an_envelope_is_checked_as_for_any_session(room):
    status, body = room.student().post(
        "/v1/exercises/ex/episodes", {"task": "greet", "envelope": envelope(max_turns=999)}
    )
    assert status == 422 and "max_turns" in json.dumps(body["findings"])


def test_an_episode_waits_for_a_minute_that_has_room_for_it(room):
    student = room.student()
    room.store.db.redis.set(key("rate", "calls", "student"), 151, ex=60)
    assert student.post("/v1/exercises/ex/episodes", {"task": "greet"})[1]["error"] == "episode_too_soon"

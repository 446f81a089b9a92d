"""`labhour transcript`, `compare`, `replay` and `purge --transcripts`, on a running class."""

import json
import re
from types import SimpleNamespace

import atif
import pytest
import requests

from labhour import Client
from labhour.offline.local_server import serving
from labhour.offline.replaying import Player, replay_apps
from labhour.runs.recordings import fetch_recording
from labhour_core.labs.catalog import BUILT_IN, Catalog
from labhour_core.transcripts.story import tell
from tests.helpers import envelope
from tests.proxy.rig import APIS, PROMPT, tool_for
from tests.proxy.sdks import ask
from tests.transcripts.kit import Session

LOOP = (BUILT_IN / "tool-loop/private/reference/agent.py").read_text()


def test_each_api_is_recorded_whole_and_replays_through_its_sdk(course):
    exercise, student = course.open("two-clock", "record=full"), course.student()
    client, name = Client(course.stack.url, student.key), Catalog().get("two-clock").spec.tools[0].wire_name
    session = client.open_session(envelope(exercise, local_token_budget=30000, max_turns=12))

    def run(url):
        proxy = SimpleNamespace(url=url)
        return [
            ask(
                proxy,
                session.api_key,
                api,
                stream,
                f"{PROMPT} {student.key}",
                model="fixture",
                tools=[tool_for(api, name)],
                **more,
            )
            for api in APIS
            for stream in (False, True)
            for more in ({}, {"cap": 16})
        ]

    live = run(course.stack.proxy_url)
    recording = fetch_recording(client, session.session_id)
    client.close()
    assert student.key not in recording.model_dump_json()
    story = tell(recording)
    assert [message.text for message in story.turns[0].said] == [f"{PROMPT} [key]"]
    assert [
        (turn.text, [{"name": use.name, "args": use.args} for use in turn.uses]) for turn in story.turns
    ] == [said[:2] for said in live]
    assert [any(mark.code == "cut" for mark in turn.marks) for turn in story.turns] == [
        said.capped for said in live
    ]
    player = Player(recording, lambda: None)
    with serving(*replay_apps(player)) as url:
        assert (run(url), player.left) == (live, [])


def test_an_episode_is_read_compared_and_replayed(course, laptop):
    student, exercise = course.at_work("tool-loop")
    assert any(
        exercise in line and "record = full" in line for line in student("labhour status").out.splitlines()
    )
    student.write({"agent.py": LOOP})
    task = student("labhour eval --json", exercise, "--", "python", "-c", "", expect=1).json["episodes"][0][
        "task"
    ]
    one, other = (
        episode["session"]
        for episode in student(
            "labhour eval --json --repeat 2 --task", task, exercise, "--", "python", "agent.py"
        ).json["episodes"]
    )
    text = student("labhour transcript", one).out
    assert all(part in text for part in ("user: ", "asks for", "-> 200", "answer: ", f"{task}: pass"))
    trajectory = atif.Trajectory.model_validate_json(student("labhour transcript --format atif", one).out)
    messages = json.loads(student("labhour transcript --format messages", one).out)
    assert (messages[0]["content"], messages[-1]["content"]) == (
        trajectory.steps[0].message,
        trajectory.steps[-1].message,
    )
    assert (messages[-1]["role"], "tool" in [message["role"] for message in messages]) == ("assistant", True)

    assert student("labhour compare --json", one, one).json["same"]
    assert "They part at call 1, in the user message" in student("labhour compare", one, other, expect=1).out

    ledger = course.stack.ledger("--exercise", exercise)
    replayed = student("labhour replay", one, "--save", "run.json", "--", "python", "agent.py")
    assert "replayed all" in replayed.err and "labhour" not in replayed.out
    assert course.stack.ledger("--exercise", exercise) == ledger
    assert one not in student.read("run.json") and student.id not in student.read("run.json")

    stranger = laptop()
    stranger.write({name: student.read(name) for name in ("agent.py", "labkit.py", "run.json")})
    assert stranger("labhour replay run.json -- python agent.py").out == replayed.out
    stranger.edit("agent.py", "tool_result(call_id, result)", "tool_result(call_id, status)")
    stopped = stranger("labhour replay run.json -- python agent.py", expect=1).err
    assert "stopped at call 2" in stopped and "messages[2].content" in stopped and '"200"' in stopped
    assert "ended before call 1" in stranger("labhour replay run.json -- python -c ''", expect=1).err


def test_staff_export_under_pseudonyms_and_purge_without_touching_a_grade(course):
    student, exercise = course.at_work("two-clock", "record=full")
    session = student.session(f"python recorder.py '{PROMPT} I am Test {student.id}.' --fault slow")
    student(f"labhour replay {session} -- python recorder.py '{PROMPT} I am Test {student.id}.' --fault slow")
    student.submit(exercise)
    staff = course.instructor
    student("labhour transcript --exercise", exercise, expect=1)
    assert staff("labhour transcript --json --out all --exercise", exercise).json["sessions"] == 1
    [(name, data)] = staff.files().items()
    assert student.id not in name + data.decode() and session not in name + data.decode()
    trajectory = atif.Trajectory.model_validate_json(data)
    assert f"I am {trajectory.agent.name}." in trajectory.steps[-2].message + trajectory.steps[0].message
    assert any(step.observation for step in trajectory.steps)

    grades = staff("labhour grades list --json --exercise", exercise).json
    staff("labhour purge --yes --transcripts", exercise)
    after = student("labhour transcript", session).out
    assert "purged" in after and "I am Test" not in after.partition("-- call")[0] and "asks for" in after
    assert student("labhour replay --json", session, "--", "python", "recorder.py", expect=1).json[
        "errors"
    ] == ["not_recorded"]
    assert staff("labhour grades list --json --exercise", exercise).json == grades
    staff("labhour audit")


def test_by_default_no_prompt_is_kept_and_students_are_told(course):
    student, exercise = course.at_work("two-clock")
    assert any(
        exercise in line and "record = hashes" in line for line in student("labhour status").out.splitlines()
    )
    one, other = (
        student.session(f"python recorder.py '{prompt}'") for prompt in (PROMPT, "Call me Ishmael.")
    )
    text = student("labhour transcript", one).out
    assert "only hashes" in text and "asks for" in text and "user:" not in text
    assert "the hash of the last user message" in student("labhour compare", one, other, expect=1).out
    assert all("transcript" not in event for event in course.stack.ledger("--exercise", exercise))


POOL = """
import json, os, time, urllib.request
from concurrent.futures import ThreadPoolExecutor

def ask(number):
    time.sleep(0.4 if number == int(os.environ["LATE"]) else 0)
    body = json.dumps({"model": "fixture", "messages": [{"role": "user", "content": f"question {number}"}]})
    headers = {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    return json.load(urllib.request.urlopen(urllib.request.Request(url, body.encode(), headers)))["id"]

print(list(ThreadPoolExecutor(4).map(ask, range(12))))
"""


def test_an_agent_with_a_pool_of_threads_replays_whichever_comes_first(course):
    student, exercise = course.at_work("two-clock", "record=full", "bands.max_in_flight=[1,4]")
    student.write(
        {
            "pool.py": POOL,
            "envelope.json": json.dumps(
                envelope(exercise, max_in_flight=4, max_turns=12, local_token_budget=30000)
            ),
        }
    )
    student.env |= {"LATE": "0"}
    ran = student("labhour run --envelope envelope.json -- python pool.py")
    session = re.search(r"labhour: session (\S+)", ran.err)[1]
    for late in ("0", "5"):
        student.env |= {"LATE": late}
        assert student("labhour replay", session, "--", "python", "pool.py").out == ran.out
    student.write({"pool.py": POOL.replace("range(12)", "[*range(11), 12]")})
    assert "question 12" in student("labhour replay", session, "--", "python", "pool.py", expect=1).err


def test_a_replay_ends_in_the_refusal_that_the_session_met():
    session = (
        Session()
        .call("", ("get", {}), ("put", {}))
        .execute("get", {}, 1)
        .execute("put", {}, 2)
        .refuse("turns_exhausted")
    )
    player = Player(session.recording(), lambda: None)
    with serving(*replay_apps(player)) as url:
        body = {"model": "m", "messages": session.messages[:2], "user": "anyone"}
        assert requests.post(f"{url}/v1/chat/completions", json=body).ok
        assert [requests.post(f"{url}/{name}", json={}).json() for name in ("put", "get")] == [2, 1]
        assert (
            requests.post(f"{url}/v1/chat/completions", json=body).json()["error"]["code"]
            == "turns_exhausted"
        )
    assert player.departure is None


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[]",
        '{"labhour_recording": 2}',
        '{"labhour_recording": 1, "steps": [{}]}',
        '{"labhour_recording": 1, "episode": {"grade": {"score": "n/a"}}}',
        "[" * 10**5,
    ],
)
def test_a_file_that_is_no_recording_is_named(laptop, text):
    student = laptop()
    student.write({"run.json": text})
    assert "run.json is not a recording" in student("labhour replay run.json -- python", expect=3).err

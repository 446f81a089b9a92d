"""`labhour eval` and the pages, on a served class with a world of the instructor's own."""

import base64
import io
import os
import re
import signal
import subprocess
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import requests

from labhour import Client
from labhour_store import Store
from tests.access.table import TABLE
from tests.access.test_access import Caller
from tests.deploy.classes import Served
from tests.episodes.kit import DESK, Student
from tests.helpers import eventually
from tests.laptop import Course, laptop  # noqa: F401
from tests.worlds.kit import write_world

PRIVATE = "only-the-author-knows"
# A plain loop on the standard library, which starts quickly.
AGENT = """
import json, os, sys, urllib.request

def ask(url, body=None):
    headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
    return json.load(urllib.request.urlopen(urllib.request.Request(url, body, headers)))

tools_url = os.environ["LABHOUR_TOOLS_URL"]
tools = {tool["name"]: tool for tool in ask(tools_url)["tools"]}
offered = [{"type": "function", "function": tool} for tool in tools.values()]
messages = [{"role": "user", "content": os.environ["LABHOUR_PROMPT"]}]
while True:
    body = json.dumps({"model": "any", "messages": messages, "tools": offered}).encode()
    said = ask(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body)["choices"][0]["message"]
    messages.append(said)
    if not said.get("tool_calls"):
        break
    for call in said["tool_calls"]:
        name, arguments = call["function"]["name"], call["function"]["arguments"]
        result = "{}" if name in sys.argv else ask(tools_url + tools[name]["route"], arguments.encode())
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": json.dumps(result)})
print("thinking")
print(said["content"], end="\\n\\n")
"""


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("worlds")
    write_world(folder / "labs", *DESK, f"# {PRIVATE}")
    with Served(folder, LABHOUR_LABS=str(folder / "labs")) as served:
        yield served


@pytest.fixture
def course(served, laptop):  # noqa: F811
    return Course(served, laptop)


def at_work(course, *policy):
    student, exercise = course.student(), course.open("desk", *policy)
    student.write({"agent.py": AGENT})
    return student, exercise


def by_hand(served, student, exercise):
    def send(path, body, key):
        headers = {"Authorization": f"Bearer {key}"}
        reply = requests.post(served.tools_url + path, json=body, headers=headers, timeout=120)
        return reply.status_code, reply.json()

    return Student(send, student.id, student.key, exercise)


def page(served, key, path):
    reply = Caller(served, key).ask("GET", served.url + path)
    assert reply.status_code == 200, reply.text
    return " ".join(re.sub("<[^>]+>", " ", reply.text).split())


def test_practice_scores_a_plain_loop_on_the_scripted_model_and_changes_no_grade(course):
    student, exercise = at_work(course)
    verdict = student("labhour eval --json", exercise, "--", "python", "agent.py").json
    assert (verdict["verdict"], verdict["score"]) == ("pass", 1)
    damaged, greet = verdict["episodes"]
    assert (damaged["task"], damaged["turns"], greet["task"], greet["turns"]) == ("damaged", 3, "greet", 1)
    assert damaged["checks"] == [
        {"name": "refunded", "earned": 3, "possible": 3},
        {"name": "looked first", "earned": 1, "possible": 1},
    ]
    assert "nothing submitted" in student("labhour status").out


def test_the_table_has_hints_tokens_and_pass_to_the_k(course):
    student, exercise = at_work(course)
    shown = student(f"labhour eval {exercise} --repeat 2 -- python agent.py refund", expect=1).out
    assert "missed: refunded (0 of 3 points, in 2 of 2 episodes)\n    hint: Refund it all." in shown
    assert re.search(
        r"PARTIAL  score 50%  \(95% interval 0% to 100%\)  pass\^1 50%  pass\^2 50%  [\d,]+ tokens", shown
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_answer_file_beats_stdout_and_the_command_is_not_told_its_task(course, encoding):
    student, exercise = at_work(course)
    code = (
        "import os, sys; assert 'greet' not in str(os.environ) and sys.argv[1:] == ['--', '--task'];"
        "print('no');"
        f"open(os.environ['LABHOUR_ANSWER_FILE'], 'w', encoding={encoding!r})"
        ".write(os.environ['LABHOUR_PROMPT'][4:-1] + '\\r\\n')"
    )
    student(f"labhour eval {exercise} --task greet -- python -c", code, "--", "--task")


def test_mistakes_are_told_before_they_cost_an_attempt(course):
    student, exercise = at_work(course, "max_attempts=1")
    assert (
        "damaged, greet" in student(f"labhour eval {exercise} --task nope -- python agent.py", expect=1).err
    )
    student(f"labhour eval {exercise} --hand-in --task greet -- python agent.py", expect=2)
    student(f"labhour eval {exercise} --hand-in -- pyhton agent.py", expect=3)
    student(f"labhour eval {exercise} --hand-in -- python agnet.py", expect=3)
    assert "labhour status" in student("labhour eval nope --hand-in -- python agent.py", expect=1).err
    student.write({"envelope.json": '{"max_turns": 999}'})
    assert "max_turns" in student(f"labhour eval {exercise} --hand-in -- python agent.py", expect=1).err
    assert f"Attempts left in {exercise}: 1." in student("labhour status").out


def test_the_best_attempt_stands_and_each_reader_sees_the_checks(course, served):
    student, exercise = at_work(course, "max_attempts=2")
    hand_in = f"labhour eval {exercise} --json --hand-in -- python agent.py"
    best = student(hand_in, "refund", expect=1).json
    assert (best["score"], best["ran_on"], best["late"]) == (0.5, "laptop", False)
    assert student(f"labhour eval {exercise} --json --hand-in -- python -c pass", expect=1).json["score"] == 0
    assert student(hand_in, expect=1).json["errors"] == ["attempts_exhausted"]
    assert "50%, partial" in student("labhour status").out

    shown = page(served, student.key, f"/submissions/{best['submission']}")
    assert "missed refunded 0 of 3 Hint Refund it all." in shown and "met said it 1 of 1" in shown
    assert "missed said it 0 of 1 Hint Say only the word." in page(served, student.key, f"/work/{exercise}")
    latest, handed_in = (
        page(served, served.key, f"/exercises/{exercise}/checks{q}") for q in ("", "?handed_in=1")
    )
    assert "refunded looked first said it damaged 1 0% 1 1 greet 1 0% 1" in latest
    assert "damaged 1 0% 1 1 greet 1 100% 0" in handed_in
    board = page(served, served.key, f"/board?exercise={exercise}")
    assert "refunded damaged 1 of 1" in board and "two clocks" not in board and student.id not in board
    assert re.search(
        r"greet +100% +said it +0 of 1", course.instructor("labhour grades checks --handed-in", exercise).out
    )

    course.instructor("labhour room attempt", exercise, student.id, "--reason", "a test")
    assert student(hand_in).json["score"] == 1
    course.instructor("labhour regrade", exercise)
    assert "episode  damaged pass 100%" in re.sub(
        "  +", "  ", course.instructor("labhour room timeline", student.id).out
    )
    course.instructor("labhour audit")


def test_a_notebook_gets_the_same(course, served):
    student, exercise = at_work(course)
    with closing(Client(served.url, student.key)) as client:
        with client.episode(exercise, "damaged") as episode:
            order = {"order_id": episode.prompt.split()[1]}
            found = requests.post(f"{episode.tools_url}/get_order", json=order).json()
            requests.post(f"{episode.tools_url}/refund", json=order | found)
        greeting = client.episode(exercise, "greet")
        assert [episode.result["score"], greeting.finish(greeting.prompt[4:-1])["score"]] == [1, 1]


def test_killing_the_tool_server_loses_no_acknowledged_call(course, served):
    student, exercise = at_work(course)
    run = by_hand(served, student, exercise).practise()
    answer = run.solve()
    assert [run.call("tally")[1] for _ in range(3)] == [1, 2, 3]
    listing = ["pgrep", "-P", str(served.process.pid), "-f", "labhour_tools"]
    master = int(subprocess.check_output(listing))
    for pid in [master, *map(int, subprocess.check_output(["pgrep", "-P", str(master)]).split())]:
        os.kill(pid, signal.SIGKILL)
    assert eventually(lambda: run.call("tally"), ignoring=requests.ConnectionError) == (200, 4)
    assert run.end(answer)["score"] == 1


def test_a_tool_that_loops_for_ever_is_that_episodes_error_while_a_classmate_goes_on(course, served):
    student, exercise = at_work(course)
    stuck = [by_hand(served, student, exercise).practise() for _ in range(2)]
    classmate = by_hand(served, course.student(), exercise)
    with ThreadPoolExecutor(8) as pool:
        spinning = [pool.submit(stuck[0].call, "spin") for _ in range(8)]
        run = classmate.practise()
        assert run.end(run.solve())["score"] == 1
        assert {future.result()[1]["error"] for future in spinning} == {"world_failed"}
    assert [stuck[0].end()["verdict"], stuck[1].end(stuck[1].solve())["verdict"]] == ["error", "pass"]
    assert "in spin" in page(served, served.key, f"/exercises/{exercise}/checks")
    assert "spin" not in page(served, student.key, f"/work/{exercise}")


def test_a_broken_world_cannot_be_opened_and_its_author_is_told_the_line(course, served):
    write_world(
        served.folder / "labs", DESK[0].replace("t.rng.randrange(500", "t.rgn.randrange(500"), name="typo"
    )
    refused = course.instructor("labhour exercise open typo --id typo", expect=1).err
    assert re.search(r'typo/private/world.py", line \d+', refused) and "rgn" in refused


def test_no_seed_and_no_private_file_reaches_a_student(course, served):
    student, exercise = at_work(course)
    crashed = by_hand(served, student, exercise).practise()
    seen = [str(crashed.call("crash")), str(crashed.end())]
    ran = student(
        f"labhour eval {exercise} --json --hand-in -- python -c", "import os; print(os.environ)", expect=1
    )
    sessions = [crashed.id, *(episode["session"] for episode in ran.json["episodes"])]
    student.start("desk", exercise)
    seen += [ran.out, ran.err, str(student.files())]
    names = {"exercise": exercise, "submission": ran.json["submission"], "name": "desk"}
    browser = Caller(served, student.key)
    for service, method, rule in map(str.split, TABLE):
        for session in sessions if method == "GET" and service != "proxy" else ():
            path = re.sub(r"<(?:path:)?(\w+?)(?:_id)?>", lambda name, s=session: names.get(name[1], s), rule)
            base = served.url if service == "console" else served.tools_url
            reply = browser.ask("GET", base + path)
            seen.append(reply.text + "".join(map(str, unpacked(reply))))
    with closing(Store.connect(f"unix://{served.data}/redis.sock")) as store:
        episodes = [store.episodes.get(session) for session in sessions]
    seen.append(course.instructor("labhour ledger").out)
    secrets = [text for one in episodes for text in (str(one.seed), f"{one.seed:x}", one.ticket)]
    assert [text for text in (*secrets, PRIVATE, "the private reason") if text in "".join(seen)] == []
    assert "Desk" in "".join(seen) and "Refund it all." in "".join(seen)


def unpacked(reply):
    """What a reply holds in a zip, or as a lab's files."""
    if reply.content.startswith(b"PK"):
        archive = zipfile.ZipFile(io.BytesIO(reply.content))
        return map(archive.read, archive.namelist())
    files = reply.json() if "/api/labs/" in reply.url and reply.ok else {}
    return map(base64.b64decode, files.values())


def test_an_edit_that_fails_the_proof_reaches_no_student_even_at_once(course, served):
    write_world(served.folder / "labs", *DESK, name="edited")
    student, exercise = course.student(), course.open("edited")
    write_world(
        served.folder / "labs", *(part.replace("e.answer == word", "False") for part in DESK), name="edited"
    )
    run = by_hand(served, student, exercise).practise("greet")
    assert run.end(run.solve())["score"] == 1
    course.instructor("labhour exercise close", exercise)

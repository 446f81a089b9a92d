"""Practice as a student debugs with it: a sample, the same values again, a fix, and short names."""

import json
import re
from contextlib import closing
from types import SimpleNamespace

import pytest

from labhour import Client
from labhour.offline.going_on import GoingOn
from labhour.offline.local_server import serving
from labhour.runs import kept
from labhour_core.errors import Refusal
from labhour_core.transcripts.recording import Recording
from tests.deploy.classes import Served
from tests.episodes.kit import SECOND_TASK
from tests.episodes.test_eval import AGENT, page
from tests.helpers import envelope, free_ports
from tests.laptop import Course
from tests.proxy.rig import APIS, PROMPT
from tests.proxy.sdks import ask
from tests.worlds.kit import SHOP, write_world

TOML = 'title = "Desk"\n[policy]\nrecord = "full"\n'
# It refunds only once, and the model's three turns are checked: a call that is made twice, or lost, shows.
STRICT = SHOP.replace(
    't.check("looked first", lambda e: e.before("get_order", "refund"))',
    't.check("each once", lambda e: len(e.calls) == 2 and e.turns == 3)\n'
    '    t.check("told", lambda e: e.answer == str(cents))',
)
WORST = "@world.score\ndef worst(episodes):\n    return min(each.score for each in episodes) / 2 + 0.125"
BROKEN = "@world.score\ndef broken(all):\n    return 2 if len(all[0].answer) == 777 else all[0].score"
LABS = {"desk": (STRICT, SECOND_TASK), "worst": (SHOP, SECOND_TASK, WORST), "broken": (SHOP, BROKEN)}


@pytest.fixture(scope="module")
def labs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("again") / "labs"
    for name, parts in LABS.items():
        write_world(folder, *parts, name=name, toml=TOML)
    return folder


@pytest.fixture(scope="module")
def served(labs):
    with Served(labs.parent, LABHOUR_LABS=str(labs)) as served:
        yield served


@pytest.fixture
def desks(served, laptop):
    return Course(served, laptop)


@pytest.fixture
def alone(laptop, labs):
    student = laptop(LABHOUR_LABS=str(labs))
    student.write({"agent.py": AGENT})
    return student


@pytest.fixture(params=["in class", "offline"])
def at_work(request):
    """Gives a student, and the start of their `eval` of a lab."""
    offline = request.param == "offline"
    where = request.getfixturevalue("alone" if offline else "desks")

    def begin(lab="desk"):
        if offline:
            return where, f"labhour eval {lab} --offline"
        student = where.student()
        student.write({"agent.py": AGENT})
        return student, f"labhour eval {where.open(lab)}"

    return begin


def sessions(ran):
    return [episode["session"] for episode in ran.json["episodes"]]


def test_a_sample_is_of_so_many_tasks_and_again_has_the_very_same_values(at_work):
    student, practise = at_work()
    sample = student(f"{practise} --json --sample 1 --repeat 2 -- python agent.py")
    assert (len(sessions(sample)), len({one["task"] for one in sample.json["episodes"]})) == (2, 1)
    assert sample.json["pass_k"] == [1, 1] and sample.json["low"] < sample.json["high"] == 1
    one, other = sessions(sample)
    assert "They part at call 1" in student("labhour compare", one, other, expect=1).out

    [again] = sessions(student(f"{practise} --json --again {one[:8]} -- python agent.py"))
    assert again != one and student("labhour compare --json", one[:8], "last").json["same"]
    assert again in student("labhour transcript last").out
    assert len(sessions(student(f"{practise} --json --sample 9 -- python -c ''", expect=1))) == 2


def test_a_fix_is_confirmed_past_the_first_difference(at_work):
    student, practise = at_work()
    [failed] = sessions(student(f"{practise} --json --task damaged -- python agent.py refund", expect=1))
    assert "replayed all 4" in student("labhour replay last -- python agent.py refund").err
    assert "stopped at call 3" in student("labhour replay last -- python agent.py", expect=1).err

    fixed = student("labhour replay last --then-live --json -- python agent.py")
    assert (fixed.json["played"], fixed.json["difference"]["at"]) == (3, "call 3")
    assert (fixed.json["grade"]["score"], fixed.json["grade"]["episodes"][0]["turns"]) == (1, 3)
    text = student("labhour transcript", fixed.json["session"]).out
    assert f"replayed from session {failed}" in text and text.count("-- call") == 1
    assert "get_order was executed, but" not in text
    assert f"a replay of {failed}" in student("labhour replay last -- python agent.py", expect=1).err

    unfixed = student("labhour replay --then-live", failed, "--", "python", "agent.py", "refund", expect=1)
    assert "no request differed" in unfixed.err and "missed: refunded" in unfixed.out


def test_replayed_calls_count_against_the_envelope(at_work):
    student, practise = at_work()
    student(f"{practise} --task damaged -- python agent.py refund", expect=1)
    limits = {"max_turns": 2, "local_token_budget": 4000, "timeout_seconds": 60, "max_in_flight": 1}
    student.write({"envelope.json": limits})
    went = student("labhour replay last --then-live --json -- python agent.py", expect=1)
    assert went.json["grade"]["episodes"][0]["spent"] == "turns_exhausted"


def test_the_total_is_the_labs_own_score(at_work):
    student, practise = at_work("worst")
    verdict = student(f"{practise} --json -- python agent.py refund", expect=1).json
    assert [one["score"] for one in verdict["episodes"]] == [0, 1]
    assert (verdict["score"], verdict["low"] < 0.125 < verdict["high"]) == (0.125, True)

    student, practise = at_work("broken")
    shown = student(f"{practise} -- python -c 'print(777 * str(7))'", expect=3).out
    assert re.search(r"ERROR .*\n  world_failed", shown) and "interval" not in shown


def test_again_takes_only_ones_own_practice(desks, served):
    student, partner, exercise = desks.student(), desks.student(), desks.open("desk")
    desks.instructor("labhour exercise pair", exercise, student.id, partner.id)
    [own] = sessions(student(f"labhour eval {exercise} --json --task greet -- python -c ''", expect=1))
    handed = sessions(student(f"labhour eval {exercise} --json --hand-in -- python -c ''", expect=1))
    assert own in partner("labhour transcript", own[:8]).out
    tries = [(partner, exercise, own), (student, exercise, handed[0]), (student, desks.open("desk"), own)]
    for who, where, session in [*tries, (student, exercise, "0" * 32)]:
        ran = who(f"labhour eval {where} --json --again {session} -- python -c ''", expect=1)
        assert ran.json["errors"] == ["unknown_episode"]
    ran = student(f"labhour replay {handed[0]} --then-live --json -- python -c ''", expect=1)
    assert ran.json["errors"] == ["unknown_episode"]
    with closing(Client(served.url, student.key)) as client:
        with pytest.raises(Refusal, match="no practice episode of your own"):
            client.ask_tools("POST", "exercises", exercise, "total", json={"sessions": [own, handed[0]]})
        body = {"again": own, "replayed": [0]}
        begun = client.ask_tools("POST", "exercises", exercise, "episodes", json=body)
    assert f"replayed from session {own[:8]}" in page(served, student.key, f"/sessions/{begun['session_id']}")
    assert "seed" not in json.dumps([begun, served.ledger("--exercise", exercise)])
    desks.instructor("labhour audit")


def test_the_start_of_an_id_finds_only_what_one_may_read(desks, served):
    student, stranger, exercise = desks.student(), desks.student(), desks.open("desk")
    with closing(Client(served.url, student.key)) as client:
        ids = [client.episode(exercise, "greet").session_id for _ in range(17)]
    twice = next(one[0] for one in ids if sum(other[0] == one[0] for other in ids) > 1)
    assert "is ambiguous" in student("labhour transcript", twice, expect=1).err
    for name in (twice, ids[0][:8], "last"):
        said = stranger("labhour transcript --json", name, expect=1).json
        assert said["errors"] == ["unknown_session"] and not any(one in said["message"] for one in ids)
    assert ids[-1] in student("labhour transcript last").out
    assert ids[0] in desks.instructor("labhour transcript", ids[0][:8]).out


def test_last_is_the_newer_of_class_and_offline_and_offline_needs_no_class(desks, labs):
    student, exercise = desks.student(), desks.open("desk")
    student.env["LABHOUR_LABS"] = str(labs)
    for where in ("desk --offline", exercise, "desk --offline"):
        [last] = sessions(student(f"labhour eval {where} --json --task greet -- python -c ''", expect=1))
        assert last in student("labhour transcript last").out
    student.env |= {"LABHOUR_URL": f"http://127.0.0.1:{free_ports(1)[0]}", "LABHOUR_KEY": "any"}
    assert last in student("labhour transcript", last[:8]).out
    ran = student("labhour transcript last")
    assert last in ran.out and "only offline sessions" in ran.err


def test_a_session_with_no_task_goes_on_too(course):
    student, _ = course.at_work("two-clock", "record=full")
    student.session("python recorder.py 'How many of WID-2044 are there?'")
    went = student("labhour replay last --then-live --json -- python recorder.py 'And of WID-1000?'").json
    assert (went["difference"]["at"], went["grade"]) == ("call 1", None)
    assert "And of WID-1000?" in student("labhour transcript", went["session"][:8]).out
    assert (
        student("labhour trace last --as run").out == student("labhour trace --as run", went["session"]).out
    )


def test_each_api_goes_on_through_its_sdk_whole_or_streamed(course):
    exercise, student = course.open("two-clock"), course.student()

    def run(url, key):
        proxy = SimpleNamespace(url=url)
        return [ask(proxy, key, api, way, PROMPT, model="fixture") for api in APIS for way in (False, True)]

    with closing(Client(course.stack.url, student.key)) as client:
        session = client.open_session(envelope(exercise, local_token_budget=30000, max_turns=12))
    with serving(*GoingOn(Recording(labhour_recording=1), lambda _: session).apps()) as url:
        assert run(url, "replay") == run(course.stack.proxy_url, session.api_key)


def test_offline_keeps_no_key_saves_no_seed_and_lets_the_oldest_go(alone, monkeypatch):
    key = "sk-" + "a" * 40
    alone.edit("agent.py", 'os.environ["LABHOUR_PROMPT"]', f'os.environ["LABHOUR_PROMPT"] + " {key}"')
    monkeypatch.setattr(kept, "OFFLINE_SESSIONS", 2)
    practise = "labhour eval desk --offline --json --task greet"
    ids = sessions(alone(f"{practise} --repeat 3 -- python agent.py"))
    files = {name.split("/")[-1]: data for name, data in alone.files().items() if "sessions/" in name}
    assert files.keys() == {f"{one}.json" for one in ids[1:]}
    assert key.encode() not in b"".join(files.values()) and "[key]" in alone("labhour transcript last").out
    alone("labhour replay last --save run.json")
    assert json.loads(files[f"{ids[2]}.json"])["seed"] not in alone.read("run.json")
    gone = alone(f"labhour eval desk --offline --again {ids[0]} -- python agent.py", expect=1)
    assert "no session whose id" in gone.err

    monkeypatch.setattr(kept, "OFFLINE_SESSIONS_BYTES", 1)
    [newest] = sessions(alone(f"{practise} -- python agent.py"))
    assert [name for name in alone.files() if "sessions/" in name] == [f"labhour/sessions/{newest}.json"]
    alone.write({f"labhour/sessions/{newest}.json": "{"})
    assert "is damaged" in alone("labhour transcript last", expect=3).err


def test_offline_is_scored_even_where_its_words_cannot_be_kept(alone, monkeypatch):
    practise = "labhour eval desk --offline --task damaged -- python agent.py"
    monkeypatch.setattr("labhour.offline.taping.OFFLINE_SESSION_CHARS", 100)
    alone(practise)
    assert "too long" in alone("labhour transcript last").out
    alone.env["XDG_CONFIG_HOME"] = str(alone.folder / "agent.py")
    assert "transcript was not kept" in alone(practise).err


def test_an_edited_lab_is_told_of_and_a_task_that_is_now_hidden_is_not_run_again(alone):
    alone.env["LABHOUR_LABS"] = str(labs := alone.folder / "labs")
    write_world(labs, SHOP)
    [first] = sessions(alone("labhour eval desk --offline --json -- python agent.py refund", expect=1))
    write_world(labs, SHOP.replace("(500, 9000)", "(1, 9)"))
    assert "has been edited" in alone("labhour eval desk --offline --again last -- python agent.py").err
    ran = alone(f"labhour replay {first} --then-live -- python agent.py", expect=1)
    assert "get_order no longer answers as recorded" in ran.err
    hidden = SHOP.replace("@world.task", "@world.task(hidden=True)")
    write_world(labs, hidden, SECOND_TASK, toml='title = "Desk"\n[agent]\ncommand = ["python", "agent.py"]\n')
    assert (
        "unknown_task" in alone("labhour eval desk --offline --again last -- python agent.py", expect=1).err
    )


@pytest.mark.parametrize(
    "line",
    [
        "eval e --sample 0 -- python",
        "eval e --again '' -- python",
        "eval e --again last --task greet -- python",
        "eval e --again last --hand-in -- python",
        "eval e --sample 1 --hand-in -- python",
        "replay last --then-live",
    ],
)
def test_options_that_make_no_sense_are_wrong_usage(laptop, line):
    assert "usage:" in laptop()(f"labhour {line}", expect=2).err

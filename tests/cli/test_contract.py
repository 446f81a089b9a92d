"""What every student command promises: one JSON value, the exit codes, and a laptop with no server on it."""

import json

import pytest

from labhour import Refusal
from labhour.main import COMMANDS
from labhour.printing import output
from tests.gates.kit import CATALOG, reference
from tests.helpers import free_ports

# Without the server's code, and without what Windows lacks.
BARE_LAPTOP = """
import json, os, shlex, signal, socket, sys

server = "redis rq gunicorn gevent labhour_console labhour_sandbox labhour_store labhour_ops.serving"
posix = "fcntl grp pwd pty resource syslog termios tty"
sys.modules.update(dict.fromkeys(f"{server} {posix}".split()))
import subprocess
subprocess.Popen.kill = subprocess.Popen.terminate  # as it is on Windows
for module, names in {
    os: "fork getuid geteuid killpg setsid uname fchmod O_NOFOLLOW",
    signal: "SIGALRM SIGHUP SIGKILL SIGPIPE SIGPROF SIGQUIT SIGVTALRM alarm setitimer",
    socket: "AF_UNIX",
}.items():
    for name in names.split():
        delattr(module, name)

from labhour.main import command_parser, main

lines = json.load(open("lines.json"))
serving = [line for line in lines if line.startswith("replay") or "--offline" in line]
statuses = {line: main(shlex.split(line)) for line in lines if line not in serving}
assert not {"flask", "labhour_proxy", "labhour_tools"} & sys.modules.keys()
statuses |= {line: main(shlex.split(line)) for line in serving}
command_parser("tools")
json.dump(statuses, open("statuses.json", "w"))
"""


def at_every_command(course):
    """A student whose folder holds several labs' work, and a line for each command that ends well there."""
    student, exercise = course.at_work("dual-run", "record=full")
    for lab in ("two-clock", "tool-receipt", "tryout-plate", "dual-run"):
        student.write(reference(lab))
    student.write(
        {"payload.json": {"sku": "WID-2044", "warehouse": "east"}, "t": "t=1 student=a state=start"}
    )
    loop, plate = CATALOG.get("tool-loop"), CATALOG.get("tryout-plate")
    student.write({"loop.py": loop.files("private/reference")["agent.py"]})
    student.write({f"tree/{name}": data for name, data in plate.files("starter").items()})
    student.edit("tree/clamp_span.py", "def ", "# Read.\ndef ")
    world = course.open("tool-loop", "leaderboard=true")
    session = student.session("python agent_runner.py")
    lines = [
        "status",
        f"start dual-run . --exercise {exercise}",
        "run -- python agent_runner.py",
        "dual-run -- python agent_runner.py",
        f"trace {session} --as run",
        f"transcript {session}",
        f"compare {session} {session}",
        f"replay {session} -- python agent_runner.py",
        f"eval {world} --task one_call -- python loop.py",
        "eval tool-loop --offline --task one_call -- python loop.py",
        "collect tree --lab tryout-plate --stop-reason done --out collected",
        "gate shape payload.json",
        "gate ledger two_clock_ledger.jsonl",
        f"gate envelope envelope.json {exercise}",
        "gate receipt turns/fixture.json turns/live.json",
        "gate stable .",
        "gate plate",
        "check dual-run .",
        f"submit {exercise} .",
        f"appeal {exercise} 'Please look again.'",
        f"leaderboard {world}",
        "overlap t",
        "fingerprint traces/run_a.json",
        "logout",
        f"login {course.stack.url} {student.key}",
    ]
    # `choose` needs a final run, so tests/agents has it.
    assert {line.split()[0] for line in lines} == COMMANDS["For students"].keys() - {"tools", "choose"}
    return student, lines


def test_with_json_each_prints_one_value_and_nothing_else(course):
    student, lines = at_every_command(course)
    for line in lines:
        assert isinstance(student(f"labhour --json {line}").json, dict | list), line


def test_each_works_without_the_server_and_without_what_windows_lacks(course):
    student, lines = at_every_command(course)
    student.write({"lines.json": lines, "bare.py": BARE_LAPTOP})
    student("python bare.py")
    assert student.load("statuses.json") == dict.fromkeys(lines, 0)


NEED_THE_CLASS = [
    "status",
    "run -- python",
    "dual-run -- python",
    "trace s --as run",
    "submit e .",
    "rehearse",
]


@pytest.mark.parametrize("line", NEED_THE_CLASS)
def test_without_the_class_nothing_can_be_checked(laptop, line):
    down = {"LABHOUR_URL": f"http://127.0.0.1:{free_ports(1)[0]}", "LABHOUR_KEY": "any"}
    for student, code in ((laptop(), "not_signed_in"), (laptop(**down), "stack_unreachable")):
        student.write({"envelope.json": {}})
        [finding] = student(f"labhour --json {line}", expect=3).json["findings"]
        assert finding["code"] == code and finding["hint"]


@pytest.mark.parametrize(
    "line",
    ["nonsense", "start", "run", "trace s", "trace s --as x", "gate", "check a", "rehearse --students 0"],
)
def test_wrong_usage_is_2_with_nothing_on_stdout(laptop, line):
    ran = laptop()(f"labhour {line}", expect=2)
    assert ran.out == "" and "usage: labhour" in ran.err


def test_a_refusal_is_1_and_a_missing_file_3(course):
    student, exercise = course.at_work("two-clock")
    assert student("labhour login --json", course.stack.url, "wrong", expect=1).json["errors"] == [
        "invalid_key"
    ]
    assert student("labhour submit none . --json", expect=1).json["errors"] == ["unknown_exercise"]
    for line in (
        f"submit {exercise} x",
        "run --envelope x -- python",
        "run -- x",
        "overlap x",
        "fingerprint x",
    ):
        assert student(f"labhour --json {line}", expect=3).json["reasons"] == ["file_missing"]


def test_run_hides_the_students_key_and_passes_on_the_exit_code(course):
    student, _ = course.at_work("two-clock")
    student.env |= {"LABHOUR_URL": course.stack.url, "LABHOUR_KEY": student.key}
    code = "import json, os; print(json.dumps(dict(os.environ))); exit(7)"
    ran = student("labhour run -- python -c", code, expect=7)
    assert student.key not in ran.out
    assert json.loads(ran.out)["LABHOUR_SESSION"] in ran.err


def test_overlap_draws_the_ledger_for_the_instructor(course):
    student, exercise = course.at_work("two-clock")
    student.session("python recorder.py")
    drawn = course.instructor("labhour overlap --json --exercise", exercise).json
    assert ([row["student"] for row in drawn["students"]], drawn["overlapping"]) == ([student.id], [])


def test_a_second_import_says_how_to_get_slips(course):
    student = course.student()
    course.instructor.write({"again.csv": f"id,name\n{student.id},Test {student.id}\n"})
    for form in ("", "--slips", "--csv"):
        ran = course.instructor(f"labhour roster import again.csv {form}")
        assert "roster reissue --unconnected" in (ran.err if form else ran.out)


def test_login_names_the_usual_slips(course):
    student = course.student()
    proxy = student("labhour status --json").json["proxy_url"]
    assert "not as labhour's console" in student("labhour login", proxy, student.key, expect=3).err
    swapped = student("labhour login", student.key, course.stack.url, expect=2)
    assert "address first" in swapped.err and student.key not in swapped.err
    assert "labhour logout" in student("labhour roster list", expect=1).err


def test_run_outside_a_labs_folder_says_where_an_envelope_comes_from(laptop):
    assert "labhour start" in laptop()("labhour run -- python", expect=3).err


@pytest.mark.parametrize("message", ["Wait a minute.", "Wait a minute. [too_many_sessions]"])
def test_a_refusal_names_its_code_once_though_the_proxy_has_named_it(message, capsys):
    assert output.report_refusal(Refusal("too_many_sessions", message), as_json=False) == 1
    assert capsys.readouterr().err == "labhour: Wait a minute. [too_many_sessions]\n"

"""What every runner does."""

import pytest

from labhour.runs.laptop import LaptopRunner
from labhour_episodes.runner import Order
from labhour_grader.agents.relay import AgentRelay, Target
from labhour_grader.agents.running import SandboxRunner
from labhour_grader.sandbox import Sandbox
from tests.helpers import free_ports
from tests.sandbox.conftest import trusted  # noqa: F401


def in_the_sandbox(socket):
    nobody = ("127.0.0.1", *free_ports(1))
    return SandboxRunner(Sandbox(socket), AgentRelay(Target("own", "key", nobody, nobody), print), print)


@pytest.fixture(params=["laptop", "sandbox"])
def run(request, trusted):  # noqa: F811
    runner = LaptopRunner() if request.param == "laptop" else in_the_sandbox(trusted.socket)

    def run(source, seconds=30, **files):
        given = {"agent.py": f"import os\n{source}".encode(), **files}
        return runner.run(Order(["python", "agent.py"], {"LABHOUR_PROMPT": "Go → there."}, given, seconds))

    return run


def test_it_gets_its_files_and_variables_and_may_print_any_text(run):
    ran = run("print(os.environ['LABHOUR_PROMPT'], open('data/a').read())", **{"data/a": b"now"})
    assert (ran.ending().cause, ran.printed) == (None, "Go → there. now")


def test_an_answer_file_takes_the_place_of_what_was_printed(run):
    ran = run("print('no'); open(os.environ['LABHOUR_ANSWER_FILE'], 'w').write('yes\\n')")
    assert (ran.ending().answer, ran.printed) == ("yes", None)


@pytest.mark.parametrize(
    ("source", "seconds", "told"),
    [
        ("raise SystemExit(3)", 30, "The agent exited with 3."),
        ("os.kill(os.getpid(), 9)", 30, "The agent was killed."),
        ("__import__('time').sleep(60)", 1, "The agent was stopped at the limit of 1 s."),
    ],
)
def test_a_crash_or_a_hang_is_the_agents(run, source, seconds, told):
    ending = run(source, seconds).ending()
    assert (ending.blame, ending.cause.message) == ("agent", told)


def test_a_sandbox_that_is_away_is_the_stacks(tmp_path):
    assert in_the_sandbox(None).run(Order(["python"], {})).ending().blame == "stack"

"""A class on the real compose.yaml, under a name and on ports of its own."""

import json
import os
import secrets
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from testcontainers.compose import DockerCompose

from deploy import ROOT, config, docker_mode, images, tls, tools
from tests import stand_in_model
from tests.helpers import eventually, free_ports

SERVICES = ("redis", "proxy", "tools", "console", "grader", "sandbox")
_shared = ExitStack()


def require_engine():
    if problem := docker_mode.engine_problem():
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop(f"The container tests need an engine, and {problem[0]}.")
    tools.take(tools.plan_compose())


def docker(*arguments):
    result = subprocess.run(["docker", *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def remove_images(name):
    """Their layers stay, as the next build's cache."""
    tags = [f"{image}:{name}" for image in (*images.STAGES.values(), tls.IMAGE)]
    subprocess.run(["docker", "rmi", "--no-prune", *tags], capture_output=True)


def port_settings():
    names = ("LABHOUR_CONSOLE_PORT", "LABHOUR_PROXY_PORT", "LABHOUR_TOOLS_PORT")
    return dict(zip(names, map(str, free_ports(3)), strict=True))


class Reachable:
    """A running class, as its users reach it. `values` are as in .env."""

    def __init__(self, values, folder, command=(sys.executable, "-m", "labhour")):
        self.values, self.folder, self.command = values, Path(folder), command
        self.url, self.proxy_url, self.tools_url = (
            f"http://127.0.0.1:{values[f'LABHOUR_{name}_PORT']}" for name in ("CONSOLE", "PROXY", "TOOLS")
        )

    @property
    def key(self):
        return self.values["LABHOUR_KEY"]

    def labhour(self, *arguments, key=None, cwd=None, expect=0, stdin=""):
        """Run the command as the instructor, or with a student's key. `expect=None` allows any exit code."""
        home = {"HOME": str(self.folder), "XDG_CONFIG_HOME": str(self.folder)}
        env = config.environment({"LABHOUR_URL": self.url, "LABHOUR_KEY": key or self.key, **home})
        command = [*self.command, *map(str, arguments)]
        result = subprocess.run(
            command, env=env, cwd=cwd or self.folder, input=stdin, capture_output=True, text=True
        )
        assert expect in (None, result.returncode), f"{arguments}: {result.stdout}{result.stderr}"
        return result

    def enrol(self, *ids):
        """Each new student's key, by id."""
        roster = self.folder / f"roster-{secrets.token_hex(4)}.csv"
        roster.write_text("id,name,email\n" + "".join(f"{id},Test {id},{id}@example.edu\n" for id in ids))
        rows = json.loads(self.labhour("roster", "import", roster, "--json").stdout)
        return {row["id"]: row["key"] for row in rows if row["key"]}

    def open(self, lab, exercise, policy=""):
        file = self.folder / f"policy-{exercise}.toml"
        file.write_text(policy)
        self.labhour("exercise", "open", lab, "--id", exercise, "--policy", file)

    def ledger(self, *options):
        return [json.loads(line) for line in self.labhour("ledger", *options).stdout.splitlines()]


class _Compose(DockerCompose):
    def _run_command(self, cmd, context=None):
        """testcontainers would pass on this shell's LABHOUR_ and COMPOSE_ variables, which beat any file."""
        result = subprocess.run(cmd, cwd=ROOT, env=config.environment({}), capture_output=True)
        assert result.returncode == 0, result.stderr.decode()
        return result


class Containers(Reachable):
    """Its live backend is the `model` container, a fixture: see stand_in_model.py."""

    def __init__(self, folder, **settings):
        given = {"LABHOUR_CLASS": f"labhour-test-{secrets.token_hex(4)}"}
        self.labs = Path(folder, "labs")
        self.labs.mkdir(exist_ok=True)
        self.labs.chmod(0o755)
        given["LABHOUR_LABS"] = str(self.labs)
        given |= stand_in_model.settings("http://model:9000/v1")
        super().__init__(config.completed(given | port_settings() | settings), folder)
        self.name = self.values["LABHOUR_CLASS"]
        config.write(self.values, self.folder / "class.env")
        files = ["compose.yaml", "tests/stand_in_model.yaml"]
        self._compose = _Compose(ROOT, files, env_file=str(self.folder / "class.env"))

    def up(self):
        self._compose.start()

    def compose(self, *arguments, stdin=b""):
        """Any Compose command on this class. Output is bytes, and the exit code is not checked."""
        command = [*self._compose.docker_compose_command(), *arguments]
        return subprocess.run(command, cwd=ROOT, env=config.environment({}), input=stdin, capture_output=True)

    def id(self, service):
        return self._compose.get_container(service, include_all=True).ID

    def inspect(self, service):
        return json.loads(docker("inspect", self.id(service)))[0]

    def exec(self, service, *argv, stdin=b"", user=None):
        command = ["docker", "exec", "-i", *(["--user", user] if user else []), self.id(service), *argv]
        return subprocess.run(command, input=stdin, capture_output=True)

    def stop(self, service):
        docker("stop", self.id(service))

    def start(self, service):
        docker("start", self.id(service))
        self.wait_until_healthy(service)

    def kill(self, service):
        """`kill -9` of its processes. The engine would take `docker kill` for a wish to keep it stopped."""
        before = self.inspect(service)["State"]["StartedAt"]
        self.exec(service, "sh", "-c", "kill -9 -1")
        eventually(lambda: self.inspect(service)["State"]["StartedAt"] != before)

    def wait_until_healthy(self, service):
        container = self.id(service)
        status = ("inspect", "--format={{.State.Health.Status}}", container)
        eventually(lambda: docker(*status).strip() == "healthy", seconds=150)


@contextmanager
def running_containers(folder, **settings):
    require_engine()
    stack = Containers(folder, **settings)
    try:
        images.build(stack.name, *images.choose_bases())
        try:
            stack.up()
        except AssertionError:
            print(stack.compose("logs", "--tail=20").stdout.decode())
            raise
        yield stack
    finally:
        stack.compose("down", "--volumes", "--timeout=1")
        remove_images(stack.name)


@pytest.fixture(scope="session")
def containers(tmp_path_factory):
    """One class for all tests. Use ids of your own in it, and leave every service running."""
    with _shared:
        yield _shared.enter_context(running_containers(tmp_path_factory.mktemp("containers")))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item, nextitem):
    """The container tests run in a row. Left up after them, the class's health checks would slow the rest."""
    try:
        return (yield)
    finally:
        if _wants_containers(item) and nextitem and not _wants_containers(nextitem):
            _shared.close()


def _wants_containers(item):
    return item.get_closest_marker("containers") or item.get_closest_marker("faults")

"""Someone at a terminal. The command runs in this process, which saves a start of Python for each."""

import json
import os
import re
import secrets
import shlex
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from labhour.main import main
from tests.gates.kit import Ran, write


class Laptop:
    """A home folder, an environment and a working folder of its own."""

    def __init__(self, folder, monkeypatch, capfd, **env):
        self.folder = folder
        self.env = {"HOME": str(folder), "XDG_CONFIG_HOME": str(folder), **env}
        self._monkeypatch, self._capfd = monkeypatch, capfd
        folder.mkdir()

    def __call__(self, line, *more, expect=0):
        """Type a line that begins with labhour, python or cd. `expect=None` allows any exit code."""
        program, *words = [*shlex.split(line), *map(str, more)]
        if program == "cd":
            self.folder /= words[0]
            return Ran(0, "", "")
        with self._monkeypatch.context() as patch:
            for name in [name for name in os.environ if name.startswith("LABHOUR_")]:
                patch.delenv(name)
            for name, value in self.env.items():
                patch.setenv(name, value)
            patch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
            patch.chdir(self.folder)
            self._capfd.readouterr()
            status = _labhour(words) if program == "labhour" else subprocess.call([program, *words])
        ran = Ran(status, *self._capfd.readouterr())
        assert expect in (None, status), f"{line}: exit {status}\n{ran.out}{ran.err}"
        return ran

    def start(self, lab, exercise=None):
        ran = self("labhour start --json", lab, *(["--exercise", exercise] if exercise else []))
        self("cd", lab)
        return ran.json

    def session(self, command):
        """The id of the session in which the command ran."""
        return self(f"labhour run --json -- {command}").json["session_id"]

    def submit(self, exercise):
        return self("labhour submit --json", exercise, ".", expect=None).json

    def write(self, files):
        write(self.folder, files)

    def read(self, name):
        return (self.folder / name).read_text()

    def load(self, name):
        return json.loads(self.read(name))

    def edit(self, name, old, new):
        assert old in self.read(name)
        self.write({name: self.read(name).replace(old, new)})

    def files(self):
        found = (path for path in self.folder.rglob("*") if path.is_file())
        return {path.relative_to(self.folder).as_posix(): path.read_bytes() for path in found}

    @contextmanager
    def second_terminal(self, lab):
        """`labhour tools`, on a free port."""
        command = [sys.executable, "-m", "labhour", "tools", lab, "--port", "0", "--json"]
        with subprocess.Popen(command, cwd=self.folder, env=self.env, stdout=subprocess.PIPE) as tools:
            try:
                self.env["LABHOUR_TOOLS_URL"] = json.loads(tools.stdout.readline())["url"]
                yield
            finally:
                self.env.pop("LABHOUR_TOOLS_URL", None)
                tools.terminate()


def _labhour(words):
    try:
        return main(words)
    except SystemExit as stop:
        return stop.code


class Course:
    """People and exercises in a running class, under ids that no other test has."""

    def __init__(self, stack, laptop, **env):
        self.stack, self._laptop = stack, laptop
        self.instructor = laptop(LABHOUR_URL=stack.url, LABHOUR_KEY=stack.key, **env)

    def student(self):
        student = self._laptop()
        self.enrol(student)
        return student

    def enrol(self, student):
        student.id = f"s-{secrets.token_hex(4)}"
        [slip] = self.instructor("labhour roster add --json", student.id, f"Test {student.id}").json
        student("labhour login", self.stack.url, slip["key"])
        student.key = slip["key"]

    def open(self, lab, *policy):
        exercise = f"ex-{secrets.token_hex(4)}"
        self.instructor("labhour exercise open", lab, "--id", exercise, *policy)
        return exercise

    def at_work(self, lab, *policy):
        """A new student in the lab's folder, and the id of a new exercise."""
        student, exercise = self.student(), self.open(lab, *policy)
        student.start(lab, exercise)
        return student, exercise


def commands_in(markdown):
    """The lines of a page's `sh` blocks."""
    blocks = re.findall(r"```sh\n(.*?)```", markdown, re.DOTALL)
    return [line.strip() for block in blocks for line in block.splitlines() if line.strip()]


@pytest.fixture
def laptop(tmp_path, monkeypatch, capfd):
    """Makes a laptop that is signed in nowhere."""
    return lambda **env: Laptop(tmp_path / secrets.token_hex(4), monkeypatch, capfd, **env)


@pytest.fixture
def course(stack, laptop):
    return Course(stack, laptop)

import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from labhour_grader.sandbox import Sandbox
from tests.helpers import eventually


class Trusted:
    """A `--trusted` supervisor. It has no isolation, so only harmless patches may be given to it."""

    def __init__(self, folder):
        self.socket = folder / "s.sock"
        self.jobs = folder / "jobs"
        self.jobs.mkdir()
        self.command = [sys.executable, "-m", "labhour_sandbox", "--socket", str(self.socket), "--trusted"]
        self.start()

    def start(self):
        self.process = subprocess.Popen(self.command, env={"TMPDIR": str(self.jobs), "A_SECRET": "invented"})
        eventually(lambda: Sandbox(self.socket).is_up())


def _trusted():
    # tmp_path can be too long for a socket.
    with tempfile.TemporaryDirectory() as folder:
        supervisor = Trusted(Path(folder))
        yield supervisor
        supervisor.process.terminate()
        supervisor.process.wait()


trusted = pytest.fixture(_trusted, scope="module", name="trusted")
own_trusted = pytest.fixture(_trusted, name="own_trusted")

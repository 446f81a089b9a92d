"""Earlier releases, to be really run.

COMMIT.tar.xz is `git archive COMMIT` without its tests, docs and benchmarks. It is here so that a checkout
without the history can run it, and it is never changed.
"""

import json
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

from deploy import ROOT, config

FIRST, SECOND = "648b346", "4628573"
_PACKAGES = (
    *("cli", "grader", "labs", "ops", "shared"),
    *(f"services/{one}" for one in ("console", "proxy", "tools", "sandbox")),
)

# One process for many commands, since starting Python would be most of each.
_SHELL = """
import json, os, sys, tempfile
from contextlib import redirect_stderr, redirect_stdout
from labhour.main import main
answers = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)
for line in sys.stdin:
    words, folder, env = json.loads(line)
    os.chdir(folder)
    os.environ.update(env)
    out, err = (tempfile.TemporaryFile("w+", encoding="utf-8") for _ in range(2))
    with redirect_stdout(out), redirect_stderr(err):
        status = main(words)
    out.seek(0), err.seek(0)
    print(json.dumps([status, out.read(), err.read()]), file=answers, flush=True)
"""


def archive_of(commit):
    return Path(__file__).with_name(f"{commit}.tar.xz")


def unpack(archive, to):
    with tarfile.open(archive) as files:
        files.extractall(to, filter="data")
    return to


class Release:
    """With no commit, this checkout."""

    def __init__(self, folder, commit=None):
        self.source, self.home = unpack(archive_of(commit), folder / "source") if commit else ROOT, folder
        path = ":".join(str(self.source / package) for package in _PACKAGES)
        self.python = ["env", f"PYTHONPATH={path}", sys.executable, "-P"]
        env = config.environment({"HOME": str(folder), "XDG_CONFIG_HOME": str(folder)})
        env["PATH"] = f"{Path(sys.executable).parent}:{env['PATH']}"
        self._shell = subprocess.Popen(
            [*self.python, "-c", _SHELL], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=env
        )

    def run(self, stack, *words, key=None, cwd=None, expect=0):
        """Its command's stdout, and then its stderr if it was expected to fail. None expects any exit."""
        env = {"LABHOUR_URL": stack.url, "LABHOUR_KEY": key or stack.key}
        print(
            json.dumps([[*map(str, words)], str(cwd or self.home), env]), file=self._shell.stdin, flush=True
        )
        status, out, err = json.loads(self._shell.stdout.readline())
        assert expect in (None, status), f"{words}: {out}{err}"
        return out + err if expect else out

    def json(self, stack, *words, **options):
        return json.loads(self.run(stack, *words, "--json", **options))

    def script(self, code, *arguments):
        return subprocess.check_output([*self.python, "-c", code, *map(str, arguments)], text=True)

    def starter(self, lab):
        return self.source / "labs/labhour_labs" / lab / "starter"

    def reference(self, lab):
        """A folder that passes: the starter, with the lab's reference laid over it."""
        for part in (self.starter(lab), self.starter(lab).with_name("private") / "reference"):
            folder = shutil.copytree(part, self.home / "references" / lab, dirs_exist_ok=True)
        return folder

    def close(self):
        self._shell.communicate()

"""The first release, to be really run.

first-release.tar.xz is `git archive 648b346` without its tests, docs and benchmarks. It is here so that a
checkout without the history can run it, and it is never changed.
"""

import json
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

from deploy import config

COMMIT = "648b346"
ARCHIVE = Path(__file__).with_name("first-release.tar.xz")
_PACKAGES = (
    "cli",
    "grader",
    "labs",
    "shared",
    *(f"services/{one}" for one in ("console", "proxy", "tools", "sandbox")),
)

ACCEPTS = """
import json
from labhour_grader.gate import gate_names, load_gate
from labhour_shared.lab import LabFile
def bare(node):
    if not isinstance(node, dict):
        return [bare(one) for one in node] if isinstance(node, list) else node
    words = [key for key in ("title", "description") if isinstance(node.get(key), str)]
    return {key: bare(value) for key, value in node.items() if key not in (*words, "default")}
fields = {name: load_gate(name).options.model_fields for name in gate_names()}
gates = {name: [field.alias or key for key, field in of.items()] for name, of in fields.items()}
print(json.dumps({"gates": gates, "lab": bare(LabFile.model_json_schema())}, indent=1))
"""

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


def unpack(to):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(to, filter="data")
    return to


class Release:
    def __init__(self, folder):
        self.source, self.home = unpack(folder / "source"), folder
        path = ":".join(str(self.source / package) for package in _PACKAGES)
        self.python = ["env", f"PYTHONPATH={path}", sys.executable, "-P"]
        env = config.environment({"HOME": str(folder), "XDG_CONFIG_HOME": str(folder)})
        self._shell = subprocess.Popen(
            [*self.python, "-c", _SHELL], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=env
        )

    def run(self, stack, *words, key=None, cwd=None, expect=0):
        """Its command's stdout, and then its stderr if it was expected to fail."""
        env = {"LABHOUR_URL": stack.url, "LABHOUR_KEY": key or stack.key}
        print(
            json.dumps([[*map(str, words)], str(cwd or self.home), env]), file=self._shell.stdin, flush=True
        )
        status, out, err = json.loads(self._shell.stdout.readline())
        assert status == expect, f"{words}: {out}{err}"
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

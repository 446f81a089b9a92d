"""A simulated student's attempt at a world lab: the `labhour` command itself, in a folder of their own."""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from labhour_core.errors import Unchecked
from labhour_core.labs.catalog import kit_for
from labhour_ops.rehearsal.scenario import Program
from labhour_ops.rehearsal.student import SimulatedStudent

_SECONDS = 900


def hand_in(program: Program, student: SimulatedStudent, key: str) -> dict[str, Any]:
    """The attempt's verdict."""
    lab = student.lab
    files = lab.starter_files() | (lab.files(program.folder) if program.folder else {})
    files |= kit_for(files) | lab.exercise_files(student.exercise_id, lab.spec.policy)
    agent = lab.spec.agent
    command = program.command or (agent.command if agent else ["python", "agent.py"])
    words = (
        ["submit", student.exercise_id, "."]
        if program.on_server
        else ["eval", student.exercise_id, "--hand-in", "--", *command]
    )
    with TemporaryDirectory() as folder:
        for name, data in files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(data)
        return _labhour(words, folder, {"LABHOUR_URL": student.client.url, "LABHOUR_KEY": key})


def _labhour(words: list[str], folder: str, sign_in: dict[str, str]) -> dict[str, Any]:
    # The instructor's own settings, the upstream's key among them, are nothing that a student has.
    env = {name: value for name, value in os.environ.items() if not name.startswith("LABHOUR_")} | sign_in
    env["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), env.get("PATH", "")])
    command = [sys.executable, "-P", "-m", "labhour", "--json", *words]
    try:
        ran = subprocess.run(
            command, cwd=folder, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise Unchecked("verdict_pending", f"labhour {words[0]} took over {_SECONDS} seconds.") from None
    try:
        verdict = dict(json.loads(ran.stdout))
    except (TypeError, ValueError):
        verdict = {}
    if "verdict" not in verdict:
        said = (ran.stdout + ran.stderr[-500:]).decode(errors="replace").strip()
        raise Unchecked("grading_failed", f"labhour {words[0]} gave no verdict: {said}")
    return verdict

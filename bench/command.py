"""How long a student waits for a gate."""

import json
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench import Row, rig
from labhour_core.labs.catalog import Catalog
from tests.helpers import envelope


def measure(folder: Path, rounds: int) -> Iterator[Row]:
    labhour, python = str(rig.installed()), str(rig.installed().with_name("python"))
    (folder / "envelope.json").write_text(json.dumps(envelope("today")))
    commands = [
        [labhour, "gate", "envelope", "envelope.json", "today"],
        [python, "-c", "pass"],
        [python, "-c", "import bs4"],
    ]
    yield _row("offline", _medians(commands, folder, 20 * rounds))
    lab = Catalog().get("session-envelope")
    (folder / "exercise.json").write_bytes(lab.exercise_files("today", lab.spec.policy)["exercise.json"])
    yield _row("with a class's `exercise.json`", _medians(commands, folder, 20 * rounds))


def _medians(commands: list[list[str]], folder: Path, times: int) -> list[float]:
    run = partial(subprocess.run, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return rig.median_seconds([partial(run, command) for command in commands], times)


def _row(case: str, seconds: list[float]) -> Row:
    gate, bare, decoder = (one * 1000 for one in seconds)
    figures = (
        f"{gate:.0f} ms; bare Python {bare:.0f} ms; {gate / bare:.1f}x. "
        f"Importing bs4 alone: {decoder / bare:.1f}x"
    )
    return Row(f"`labhour gate envelope`, {case}", figures, "12x or less", gate <= 12 * bare)

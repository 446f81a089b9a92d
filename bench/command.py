"""How long a student waits for a gate."""

import json
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from bench import Row, rig
from tests.helpers import envelope


def measure(folder: Path, rounds: int) -> Iterator[Row]:
    (folder / "envelope.json").write_text(json.dumps(envelope("today")))
    labhour = str(rig.installed())
    python = str(rig.installed().with_name("python"))
    commands = [
        [labhour, "gate", "envelope", "envelope.json", "today"],
        [python, "-c", "pass"],
        [python, "-c", "import charset_normalizer"],
    ]
    found: list[list[float]] = [[] for _ in commands]
    for _ in range(20 * rounds):
        for command, own in zip(commands, found, strict=True):
            began = time.perf_counter()
            subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
            own.append((time.perf_counter() - began) * 1000)
    gate, bare, decoder = map(median, found)
    figures = (
        f"{gate:.0f} ms; bare Python {bare:.0f} ms; {gate / bare:.1f}x. "
        f"Importing charset_normalizer alone: {decoder / bare:.1f}x"
    )
    yield Row("`labhour gate envelope`", figures, "5x or less", gate <= 5 * bare)

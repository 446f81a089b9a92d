"""`make bench`: prints a Markdown table."""

import os
import platform
from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from bench import (
    Row,
    agents,
    command,
    gateway,
    gradebook,
    grading,
    leaderboard,
    marking,
    neighbours,
    questions,
    queueing,
    scale,
    transcripts,
    translation,
    worlds,
)

PARTS: dict[str, Callable[[Path, int], Iterator[Row]]] = {
    "gateway": gateway.measure,
    "translation": translation.measure,
    "neighbours": neighbours.measure,
    "queue": queueing.measure,
    "grading": grading.measure,
    "hangs": agents.measure_waits,
    "agents": agents.measure_class,
    "scale": scale.measure,
    "gradebook": gradebook.measure,
    "leaderboard": leaderboard.measure,
    "marking": marking.measure,
    "transcripts": transcripts.measure,
    "worlds": worlds.measure,
    "questions": questions.measure,
    "command": command.measure,
}


def main() -> None:
    parser = ArgumentParser(prog="python -m bench", description="Measure labhour on this machine.")
    parser.add_argument("--part", action="append", choices=PARTS, help="may be repeated (default: all)")
    parser.add_argument("--rounds", type=int, default=3, help="each figure is the median of this many")
    args = parser.parse_args()
    if platform.system() != "Linux" or len(os.sched_getaffinity(0)) < 2:
        parser.error("the benchmark pins processes to cores, so it needs Linux and two of them")
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    memory = psutil.virtual_memory().total / 2**30
    print(f"Two cores of {platform.machine()}, {memory:.0f} GB, Python {platform.python_version()}.")
    print(f"Load average at the start: {os.getloadavg()[0]:.1f}. Rounds: {args.rounds}.\n")
    print("| measure | result | goal | met |\n|---|---|---|---|")
    before = psutil.cpu_times()
    for part in args.part or PARTS:
        with TemporaryDirectory(prefix="labhour-bench-") as folder:
            for row in PARTS[part](Path(folder), args.rounds):
                met = {True: "yes", False: "**no**", None: ""}[row.met]
                print(f"| {row.measure} | {row.figures} | {row.goal} | {met} |", flush=True)
    spent = [now - then for now, then in zip(psutil.cpu_times(), before, strict=True)]
    stolen = (psutil.cpu_times().steal - before.steal) / sum(spent)
    print(f"\nThe hypervisor, if any, took {stolen:.1%} of the cores' time.")


main()

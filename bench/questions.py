"""A set of 5,000 questions against one of 50: opening it, and what one episode costs."""

import csv
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import requests
from openpyxl import Workbook

from bench import Row, rig
from labhour.client import Client
from labhour.episode import Episode
from labhour.runs.episodes import HandIn
from tests.deploy.classes import Served

_SMALL, _LARGE = 50, 5000
_EPISODES = 20  # of each kind in a round, which is within a student's sessions for a minute
_POLICY = "require_server_run = false"
_WORLD = """
from labhour import World

world = World()

@world.tasks({file!r})
def question(t, row):
    t.prompt = row["question"]
    t.solution(lambda: row["answer"])
    t.check("right", lambda e: e.answered(row["answer"]))
"""


def measure(folder: Path, rounds: int) -> Iterator[Row]:
    labs = folder / "labs"
    labs.mkdir()
    with Served(folder, command=[str(rig.installed())], LABHOUR_LABS=str(labs)) as stack:
        for file in ("dev.csv", "dev.xlsx"):
            opened = [[_open(stack, labs, file, size, n) for size in (_SMALL, _LARGE)] for n in range(rounds)]
            small, large = map(median, zip(*opened, strict=True))
            measured = f"`exercise open` with {_LARGE:,} questions in {Path(file).suffix}"
            yield Row(measured, f"{large:.1f} s; with {_SMALL} {small:.1f} s", "10 s or less", large <= 10)
        keys = iter(rig.enrol(stack, 2 * rounds).values())
        for kind, begin in (("in practice", _practice), ("of an attempt on all of them", _attempt)):
            found = [_compare(stack, next(keys), begin) for _ in range(rounds)]
            small, large = (1000 * median(each) for each in zip(*found, strict=True))
            figures = f"{large:.0f} ms; with {_SMALL} {small:.0f} ms; {large / small:.2f}x"
            measured = f"an episode {kind}, with {_LARGE:,} questions, p50"
            yield Row(measured, figures, "no more: 1.1x or less", large <= 1.1 * small)
        stack.labhour("audit")


def _open(stack: Any, labs: Path, file: str, size: int, number: int) -> float:
    """Each is a lab that the class has not seen, so it is read and proved."""
    name = f"{Path(file).suffix[1:]}-{size}-{number}"
    private = labs / name / "private"
    private.mkdir(parents=True)
    (labs / name / "lab.toml").write_text('title = "Quiz"\n')
    (private / "world.py").write_text(_WORLD.format(file=file))
    story = "A grocer counts the apples that came in on one day, and those that came in on the next. " * 3
    rows = [["question", "answer"], *([f"{story}What is {n} and 7?", str(n + 7)] for n in range(size))]
    if file.endswith(".csv"):
        with (private / file).open("w", newline="") as written:
            csv.writer(written).writerows(rows)
    else:
        book = Workbook()
        for row in rows:
            book.worksheets[0].append(row)
        book.save(private / file)
    began = time.perf_counter()
    stack.open(name, name, _POLICY)
    return time.perf_counter() - began


def _practice(client: Client, exercise: str, size: int) -> Iterator[Episode]:
    return (client.episode(exercise, f"dev-{size - n}") for n in range(size))


def _attempt(client: Client, exercise: str, size: int) -> Iterator[Episode]:
    return HandIn(client, exercise, None).episodes()


def _compare(stack: Any, key: str, begin: Callable[[Client, str, int], Iterator[Episode]]) -> list[float]:
    """From an episode's beginning, through one call to the scripted model, to its score."""

    def play(episodes: Iterator[Episode]) -> None:
        episode = next(episodes)
        asked = {"model": "fixture", "messages": [{"role": "user", "content": episode.prompt}]}
        signed = {"Authorization": f"Bearer {episode.api_key}"}
        reply = requests.post(f"{episode.base_url}/chat/completions", json=asked, headers=signed, timeout=60)
        assert episode.finish(reply.json()["choices"][0]["message"]["content"])["score"] == 1

    with closing(Client(stack.url, key)) as client:
        both = [partial(play, begin(client, f"csv-{size}-0", size)) for size in (_SMALL, _LARGE)]
        return rig.median_seconds(both, _EPISODES)

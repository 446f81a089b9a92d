"""The leaderboard of 600 students, each with three uploads and a released final run."""

import re
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import requests

from bench import Row, rig
from labhour_core.course.policy import Policy
from labhour_store import Store
from labhour_store.people.students import Student
from labhour_store.work.exercises import Exercise
from tests.deploy.classes import Served
from tests.helpers import run_agent

_STUDENTS, _UPLOADS = 600, 3


def _fill(store: Store) -> str:
    """A student's key."""
    enrolled = store.students.enrol(lambda _: [Student(f"s{n}", f"Student {n}") for n in range(_STUDENTS)])
    exercise = Exercise("ex", "tool-loop", Policy(leaderboard=True), True, 0, has_hidden=True, released=True)
    store.exercises.save(exercise, "open")
    for place, (student, _) in enumerate(enrolled):
        for _ in range(_UPLOADS):
            upload = store.attempts.start("ex", student.id, "server", "", "scripted")
            run_agent(store, upload, place / _STUDENTS)
        store.attempts.start_final(store.submissions.get(upload), "", "scripted")
        run_agent(store, f"final-{upload}", place * 7 % _STUDENTS / _STUDENTS, hidden=True)
    return enrolled[0][1] or ""


def measure(folder: Path, rounds: int) -> Iterator[Row]:
    with (
        Served(folder, command=[str(rig.installed())]) as stack,
        closing(Store.connect(rig.redis_url(stack), stack.data / "blobs")) as store,
        requests.Session() as browser,
        rig.stopped(rig.service(stack, "grader")),
    ):
        store.db.redis.config_set("appendfsync", "no")  # Only the filling skips the disk.
        key = _fill(store)
        store.db.redis.config_set("appendfsync", "always")
        token = re.findall('name="csrf_token" value="(.+?)"', browser.get(f"{stack.url}/sign-in").text)[0]
        browser.post(f"{stack.url}/sign-in", {"do": "sign_in", "key": key, "csrf_token": token})

        def look() -> None:
            assert browser.get(f"{stack.url}/leaderboard/ex").text.count("<circle") == 2 * _STUDENTS

        [took] = rig.median_seconds([look], 2 * rounds + 1)
        yield Row(
            f"the leaderboard of {_STUDENTS} students, public and final",
            f"{took:.2f} s",
            "1 s or less",
            took <= 1,
        )

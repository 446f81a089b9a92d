"""The gradebook of a whole course: 600 students in six sections, and 50 exercises."""

import re
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import requests

from bench import Row, rig
from labhour_core.course.lateness import DAY_MS, Window
from labhour_core.course.policy import Policy
from labhour_store import Store
from labhour_store.keys import key
from labhour_store.people.students import Student
from labhour_store.work.exercises import Exercise
from tests.deploy.classes import Served
from tests.helpers import verdict

_STUDENTS, _EXERCISES, _SECTIONS = 600, 50, 6
_FILLERS = 2
_VIEWS = {
    "opening it": "/gradebook",
    "its last page, by name": "/gradebook?sort=:name&page=10",
    "one exercise, by grade": "/gradebook?exercise=ex-7&sort=ex-7",
    "by total, which takes every grade": "/gradebook?sort=:total&descending=1",
}


def _set_up(store: Store) -> list[str]:
    """With all that makes a grade costly to work out: sections' times, pairs, extensions and late days."""
    students = [Student(f"s{n}", f"Student {n}", sections=(f"S{n % _SECTIONS}",)) for n in range(_STUDENTS)]
    ids, now = [student.id for student, _ in store.students.enrol(lambda _: students)], store.db.now()
    policy = Policy().overridden({"points": 20, "late": {"days": 3, "penalty_per_day": 0.1}})
    times = {f"S{n}": Window(None, now + (n - 1) * DAY_MS) for n in range(_SECTIONS)}
    for number in range(_EXERCISES):
        exercise = Exercise(f"ex-{number}", "two-clock", policy, True, now, now + DAY_MS)
        store.exercises.save(replace(exercise, sections=times) if number % 2 else exercise, "open")
        store.accounts.extend(exercise.id, ids[number], 60, "")
        if number % 5 == 0:
            store.exercises.form_teams(exercise.id, list(zip(ids[::2], ids[1::2], strict=True)), "")
    return ids


def _hand_in(url: str, blobs: Path, students: list[str]) -> None:
    """One graded submission in every cell, through the store's own scripts. No page here reads a packet."""
    verdicts = [verdict("pass"), verdict("pass", "witnessed"), verdict("fail")._replace(score=0.6)]
    with closing(Store.connect(url, blobs)) as store:
        for place, student in enumerate(students):
            for number in range(_EXERCISES):
                store.db.redis.delete(key("rate", "submissions", student))
                store.attempts.submit(f"ex-{number}", student, b"")
                claim = store.grading.claim(student)
                assert claim
                store.attempts.finish(claim, verdicts[(place + number) % 3])


def measure(folder: Path, rounds: int) -> Iterator[Row]:
    with (
        Served(folder, command=[str(rig.installed())]) as stack,
        closing(Store.connect(rig.redis_url(stack), stack.data / "blobs")) as store,
        requests.Session() as browser,
        rig.stopped(rig.service(stack, "grader")),
    ):
        # Only the filling skips the disk.
        store.db.redis.config_set("appendfsync", "no")
        ids = _set_up(store)
        with ProcessPoolExecutor(_FILLERS) as pool:
            list(
                pool.map(
                    partial(_hand_in, store.db.url, store.blobs.folder.path),
                    [ids[first::_FILLERS] for first in range(_FILLERS)],
                )
            )
        store.db.redis.config_set("appendfsync", "always")
        token = re.findall('name="csrf_token" value="(.+?)"', browser.get(f"{stack.url}/sign-in").text)[0]
        browser.post(f"{stack.url}/sign-in", {"do": "sign_in", "key": stack.key, "csrf_token": token})

        def look_at(path: str) -> None:
            assert browser.get(stack.url + path).text.count('class="cell"') >= 60

        seconds = rig.median_seconds([partial(look_at, path) for path in _VIEWS.values()], 2 * rounds + 1)
        for name, took in zip(_VIEWS, seconds, strict=True):
            measure = f"the gradebook of {_STUDENTS} students and {_EXERCISES} exercises: {name}"
            yield Row(measure, f"{took:.2f} s", "1 s or less", took <= 1)

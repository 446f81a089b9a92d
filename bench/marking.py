"""Going from one upload to the next on the marking page, in a class of 600."""

import re
from collections.abc import Iterator
from contextlib import closing
from inspect import getsource
from pathlib import Path

import requests

from bench import Row, rig
from labhour.client import Client
from labhour_core.labs.packets import pack
from labhour_store import Store
from labhour_store.people.students import Student
from labhour_store.work.marks import Mark
from tests.deploy.classes import Served
from tests.helpers import verdict

_STUDENTS, _SECTIONS, _ITEMS = 600, 6, ("Design", "Ablation", "Limits", "Style")
_LAB = 'title = "Project"\n[packet]\nfiles = ["**"]\n' + "".join(
    f'[[marking.items]]\nname = "{name}"\npoints = 10\n' for name in _ITEMS
)


def _fill(store: Store) -> None:
    """Each hands in some 300 lines of code in each of 12 files, and every other one is marked."""
    students = [Student(f"s{n}", f"Student {n}", sections=(f"S{n % _SECTIONS}",)) for n in range(_STUDENTS)]
    store.students.enrol(lambda _: students)
    code = "".join((getsource(requests.sessions)).splitlines(keepends=True)[:300]).encode()
    for place, student in enumerate(students):
        files = {f"tools/{number}.py": code for number in range(11)} | {"agent.py": b"# %d\n" % place + code}
        upload = store.attempts.submit("project", student.id, pack(files))
        claim = store.grading.claim(student.id)
        assert claim
        store.attempts.finish(claim, verdict("pass"))
        marks = [Mark("project", student.id, upload, item, 7, 10, "Sound. " * 20, "ta") for item in _ITEMS]
        if place % 2:
            store.marks.decide(["project"], marks.copy)


def measure(folder: Path, rounds: int) -> Iterator[Row]:
    (folder / "labs/project").mkdir(parents=True)
    (folder / "labs/project/lab.toml").write_text(_LAB)
    with (
        Served(folder, command=[str(rig.installed())], LABHOUR_LABS=str(folder / "labs")) as stack,
        closing(Store.connect(rig.redis_url(stack), stack.data / "blobs")) as store,
        closing(Client(stack.url, stack.key)) as client,
        requests.Session() as browser,
    ):
        client.operate("open_exercise", lab="project", id="project")
        # Only the filling skips the disk.
        store.db.redis.config_set("appendfsync", "no")
        _fill(store)
        store.db.redis.config_set("appendfsync", "always")
        token = re.findall('name="csrf_token" value="(.+?)"', browser.get(f"{stack.url}/sign-in").text)[0]
        browser.post(f"{stack.url}/sign-in", {"do": "sign_in", "key": stack.key, "csrf_token": token})
        pages = [browser.get(f"{stack.url}/exercises/project/marking")]

        def arrive(page: requests.Response) -> None:
            assert page.url != pages[-1].url and page.text.count('class="line"') > 300
            pages.append(page)

        def skip() -> None:
            arrive(browser.get(stack.url + re.findall('href="([^"]+)">Next unmarked', pages[-1].text)[0]))

        def save() -> None:
            form = pages[-1].text.partition('id="save_marks"')[2]
            hidden = re.findall('type="hidden" name="(.+?)" value="(.*?)"', form)
            points = [(f"points-{place}", "8") for place in range(len(_ITEMS))]
            arrive(browser.post(pages[-1].url, [*hidden, *points, ("onward", "")]))

        ways = {"opening the next submission": skip, "saving four marks, and opening the next": save}
        for name, took in zip(ways, rig.median_seconds(list(ways.values()), 4 * rounds + 1), strict=True):
            yield Row(
                f"marking in a class of {_STUDENTS}: {name}", f"{took:.2f} s", "0.3 s or less", took <= 0.3
            )

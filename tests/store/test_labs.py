"""A lab's versions, as each service sees them. A new `Labs` is a service that has restarted."""

import hashlib
import shutil
from collections import namedtuple

import pytest

from labhour_core.labs.catalog import BUILT_IN, Catalog
from labhour_grader.checking.grading import lab_mistakes
from labhour_store import Store
from labhour_store.records.removal import purge
from labhour_store.work import labs
from labhour_store.work.exercises import Exercise
from labhour_store.work.labs import Labs
from tests.store.calls import refusal_of


@pytest.fixture
def folder(tmp_path, store):
    folder = shutil.copytree(BUILT_IN / "two-clock", tmp_path / "labs/mine")
    policy = Catalog().get("two-clock").spec.policy
    store.exercises.save(Exercise("ex", "mine", policy, True, 0), "open")
    return folder


@pytest.fixture
def start(store, folder):
    return lambda: (Labs(store, folder.parent, lab_mistakes), Labs(store, folder.parent))


def edit(folder, old, new):
    text = (folder / "lab.toml").read_text()
    assert old in text
    (folder / "lab.toml").write_text(text.replace(old, new, 1))


@pytest.mark.parametrize(
    ("damage", "named"),
    [
        (lambda folder: edit(folder, "title = ", "title "), "mine/lab.toml"),
        (lambda folder: edit(folder, "title = ", "titel = "), "titel"),
        (lambda folder: edit(folder, 'gate = "ledger"', 'gate = "leger"'), "no gate is named leger"),
        (lambda folder: folder.rename(folder.with_name("Moved")), "No lab is named 'mine'"),
        (lambda folder: shutil.rmtree(folder.parent), "No lab is named 'mine'"),
    ],
)
def test_the_last_good_version_goes_on_serving_and_the_instructor_is_told(start, folder, damage, named):
    console, proxy = start()
    good = console.get("mine")
    assert (proxy.get("mine"), console.faults()) == (good, {})
    damage(folder)
    for service in (console, proxy, *start()):
        lab = service.get("mine")
        assert (lab, lab.files()) == (good, good.files())
        assert (lab.folder / "lab.toml").read_bytes() == good.files()["lab.toml"]
    assert named in console.faults()["mine"] and "last good version" in console.faults()["mine"]
    assert refusal_of(console.checked, "mine") in ("invalid_lab", "unknown_lab")


def test_a_good_edit_applies_at_once_and_the_old_version_is_kept(start, folder):
    console, proxy = start()
    first = proxy.get("mine")
    assert first.sha256() == Catalog(folder.parent).get("mine").sha256()
    edit(folder, 'title = "', 'title = "New ')
    assert all(service.get("mine").spec.title.startswith("New ") for service in (console, proxy))
    (folder / "private/notes.txt").write_bytes(b"\0a\0")
    assert console.get("mine").files("private")["notes.txt"] == b"\0a\0"
    for service in start():
        assert service.version("mine", first.sha256()).files() == first.files()
    assert refusal_of(console.version, "mine", "0" * 64) == "blob_lost"


def test_a_lab_that_replaced_a_built_in_one_does_not_turn_into_it(start, folder, cast):
    own = folder.rename(folder.with_name("two-clock"))
    edit(own, 'title = "', 'title = "Own ')
    cast.exercise("second", "two-clock")
    console, proxy = start()
    console.get("two-clock")
    shutil.rmtree(own)
    assert all(service.get("two-clock").spec.title.startswith("Own ") for service in (console, proxy))
    assert "is gone" in console.faults()["two-clock"]


def test_an_unchanged_lab_is_not_read_or_hashed_again(start, monkeypatch):
    services = start()
    served = [service.get("mine") for service in services]
    monkeypatch.setattr(hashlib, "sha256", None)
    monkeypatch.setattr(labs, "read_files", None)
    assert [service.get("mine").sha256() for service in services] == [lab.sha256() for lab in served]


def test_a_lab_is_stored_again_after_a_purge(start, store, folder):
    console, _ = start()
    good = console.get("mine")
    purge(store)
    console.get("mine")
    shutil.rmtree(folder)
    assert start()[1].get("mine") == good


def test_a_lab_is_served_without_redis_or_room_on_the_disk(start, store, folder, monkeypatch):
    away = Store.connect(f"{store.db.url}.gone", store.blobs.folder.path)
    assert Labs(away, folder.parent).get("mine").name == "mine"
    monkeypatch.setattr(shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(0))
    assert start()[0].get("mine").name == "mine"


def test_a_lab_that_was_never_good_is_refused(start, folder):
    edit(folder, "title = ", "title ")
    assert [refusal_of(service.get, "mine") for service in start()] == ["invalid_lab"] * 2
    assert refusal_of(start()[0].get, "../mine") == "unknown_lab"


def test_reading_ahead_needs_no_redis_and_hides_no_later_edit(store, folder, monkeypatch):
    large = shutil.copytree(folder, folder.with_name("large"))
    (large / "starter/data.csv").write_bytes(b"1," * 600_000)
    grader = Labs(store, folder.parent, lab_mistakes)
    with monkeypatch.context() as patch:
        patch.delattr(store.db, "redis")
        read = {lab.name: lab for lab in grader.read_ahead()}
    assert "large" not in read
    assert grader.get("mine").spec is read["mine"].spec
    edit(folder, 'title = "', 'title = "New ')
    assert grader.get("mine").spec.title.startswith("New ")

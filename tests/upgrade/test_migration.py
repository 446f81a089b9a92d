"""Data that the first release wrote, opened by this one."""

import fcntl
import hashlib
import itertools
import lzma
import shutil
import signal
import subprocess
import sys
from contextlib import closing

import pytest

from deploy import ROOT
from labhour import Client
from labhour_store.keys import FORMAT, key
from tests.store.calls import refusal_of
from tests.store.test_records import contents
from tests.upgrade.first_class import assert_still_holds, what_it_holds
from tests.upgrade.killing import is_killed_in_check
from tests.upgrade.release import FIRST, SECOND, archive_of


@pytest.mark.parametrize("commit", [FIRST, SECOND])
def test_the_archive_is_the_release(commit):
    if subprocess.run(["git", "cat-file", "-e", commit], cwd=ROOT, capture_output=True).returncode:
        pytest.skip("this checkout has no history")
    command = ["git", "archive", commit, "--", ".", ":!tests", ":!docs", ":!bench"]
    assert lzma.decompress(archive_of(commit).read_bytes()) == subprocess.check_output(command, cwd=ROOT)


def test_a_class_of_the_first_release_goes_on_where_it_was(today, left, upgraded):
    with closing(Client(upgraded.url, upgraded.key)) as client:
        assert {client.wait_for(one)["verdict"] for one in left.waiting} == {"pass"}
    assert "labhour_grader.job" not in upgraded.log.read_text()
    now = what_it_holds(today, upgraded)
    assert_still_holds(now, left.held)
    for old, new in zip(left.held["grades"], now["grades"], strict=False):
        untouched = {column: cell for column, cell in old.items() if not column.startswith("two-clock")}
        assert "tool-receipt" in str(untouched) and untouched.items() <= new.items()
    assert [left.session.call().status_code for _ in range(2)] == [200, 400]
    assert today.json(upgraded, "audit")["ok"]


@pytest.fixture
def load(store, left):
    def load():
        store.db.redis.flushall()
        for folder in store.blobs.folder.path.glob("??"):
            shutil.rmtree(folder)
        for name, value in left.dumped.items():
            if value:
                store.db.binary.restore(name, 0, value)

    load()
    return load


def outcome(store, left):
    store.check()
    names = {hashlib.sha256(packet).hexdigest() for packet in left.held["packets"].values()}
    assert (store.blobs.kept(), store.blobs.lost()) == (names, [])
    assert store.db.redis.keys(key("packet*")) == store.db.redis.keys("rq:job:*") == []
    return contents(store)


def test_a_migration_that_is_stopped_anywhere_is_finished_by_the_next_start(store, left, load):
    whole = outcome(store, left)
    for last in itertools.count():
        load()
        if not is_killed_in_check(store, at_command=last):
            break
        store.blobs.collect(0)
        assert outcome(store, left) == whole
    assert last > 20


def test_a_migration_killed_in_the_middle_of_a_file_leaves_no_lock(store, left, load):
    script = """
import os, pathlib, sys
from labhour_store import Store
os.fsync = lambda _: os.kill(os.getpid(), 9)
Store.connect(sys.argv[1], pathlib.Path(sys.argv[2])).check()
"""
    command = [sys.executable, "-c", script, store.db.url, store.blobs.folder.path]
    assert subprocess.run(command).returncode == -signal.SIGKILL
    assert store.db.redis.mget(key("format"), key("upgrading")) == [str(FORMAT), "1"]
    outcome(store, left)


def test_only_one_process_migrates(store, load):
    with (store.blobs.folder.path / "upgrade.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert refusal_of(store.check) == "store_unavailable"
    assert store.db.redis.get(key("format")) == "1"


def test_a_redis_that_is_full_of_packets_can_be_upgraded(store, left, load):
    store.db.binary.set(key("packet", "large"), bytes(4_000_000))
    store.db.redis.config_set("maxmemory", store.room.memory()[0] - 1_000_000)
    outcome(store, left)

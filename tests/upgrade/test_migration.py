"""Data that the first release wrote, opened by this one."""

import fcntl
import hashlib
import itertools
import lzma
import shutil
import signal
import subprocess
import sys
from contextlib import closing, suppress

import pytest
import redis.connection

from deploy import ROOT
from labhour import Client
from labhour_store.keys import key
from tests.store.calls import refusal_of
from tests.store.test_records import contents
from tests.upgrade.first_class import assert_still_holds, what_it_holds
from tests.upgrade.release import ARCHIVE, COMMIT


def test_the_archive_is_the_release():
    if subprocess.run(["git", "cat-file", "-e", COMMIT], cwd=ROOT, capture_output=True).returncode:
        pytest.skip("this checkout has no history")
    command = ["git", "archive", COMMIT, "--", ".", ":!tests", ":!docs", ":!bench"]
    assert lzma.decompress(ARCHIVE.read_bytes()) == subprocess.check_output(command, cwd=ROOT)


def test_a_class_of_the_first_release_goes_on_where_it_was(first, left, upgraded):
    with closing(Client(upgraded.url, upgraded.key)) as client:
        assert {client.wait_for(one)["verdict"] for one in left.waiting} == {"pass"}
    assert "labhour_grader.job" not in upgraded.log.read_text()
    now = what_it_holds(first, upgraded)
    assert_still_holds(now, left.held)
    for old, new in zip(left.held["grades"], now["grades"], strict=False):
        untouched = {column: cell for column, cell in old.items() if not column.startswith("two-clock")}
        assert "tool-receipt" in str(untouched) and untouched.items() <= new.items()
    assert [left.session.call().status_code for _ in range(2)] == [200, 400]
    assert first.json(upgraded, "audit")["ok"]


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


class Killed(BaseException):
    pass


def test_a_migration_that_is_stopped_anywhere_is_finished_by_the_next_start(store, left, load, monkeypatch):
    whole, send = outcome(store, left), redis.connection.AbstractConnection.send_packed_command
    for last in itertools.count():
        load()
        sent = itertools.count()

        def send_or_die(*arguments, last=last, sent=sent, **options):
            if next(sent) == last:
                raise Killed
            return send(*arguments, **options)

        with monkeypatch.context() as patch, suppress(Killed):
            patch.setattr(redis.connection.AbstractConnection, "send_packed_command", send_or_die)
            store.check()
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
    assert store.db.redis.mget(key("format"), key("upgrading")) == ["2", "1"]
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

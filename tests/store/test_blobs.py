"""The blob folder."""

import errno
import hashlib
import os
import shutil
import subprocess
import sys

import pytest

from labhour_core.errors import Refusal
from labhour_core.limits import BLOB_BYTES, DISK_RESERVE_BYTES, UNUSED_BLOB_SECONDS
from labhour_store.keys import key
from tests.store.calls import refusal_of


def files(store):
    return sorted(file for file in store.blobs.folder.path.rglob("*") if file.is_file())


def age(store):
    for file in files(store):
        then = file.stat().st_mtime - UNUSED_BLOB_SECONDS - 1
        os.utime(file, (then, then))


def test_a_blob_is_named_by_its_hash_and_stored_once(store):
    names = {store.blobs.put(b"work", exercise="ex", student=one) for one in ("student", "other")}
    assert names == store.blobs.kept() == {hashlib.sha256(b"work").hexdigest()}
    assert store.blobs.get(*names) == b"work"
    assert len(files(store)) == 1


def test_a_blob_and_its_folders_are_synced_before_anything_names_it(store, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda fd: synced.append((os.fstat(fd).st_ino, store.blobs.kept())))
    store.blobs.put(b"work")
    [file] = files(store)
    assert synced == [(path.stat().st_ino, set()) for path in (file, file.parent, file.parent.parent)]


def test_a_damaged_blob_is_never_served_and_storing_it_again_mends_it(store):
    name = store.blobs.put(b"work")
    files(store)[0].write_bytes(b"wor")
    for asked in (name, "0" * 64, "../redis.sock", ""):
        assert refusal_of(store.blobs.get, asked) == "blob_lost"
    assert store.blobs.get(store.blobs.put(b"work")) == b"work"


def no_space(_):
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize("nearly", [True, False])
def test_a_full_disk_is_named_and_leaves_nothing_behind(store, monkeypatch, nearly):
    if nearly:
        usage = shutil.disk_usage("/")._replace(free=DISK_RESERVE_BYTES + 3)
        monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    else:
        monkeypatch.setattr(os, "fsync", no_space)
    with pytest.raises(Refusal, match="disk is full") as refused:
        store.blobs.put(b"work")
    assert (refused.value.code, refused.value.status) == ("store_unavailable", 503)
    assert (files(store), store.blobs.kept()) == ([], set())


def test_a_blob_has_a_limit(store):
    assert refusal_of(store.blobs.put, bytes(BLOB_BYTES + 1)) == "request_too_large"


def test_only_old_files_that_nothing_keeps_are_collected(store):
    kept, _, wanted_again = (
        store.blobs.put(b"kept"),
        store.blobs.write(b"unused"),
        store.blobs.write(b"again"),
    )
    files(store)[0].with_suffix(".draft").touch()
    age(store)
    store.blobs.write(b"again")
    new = store.blobs.write(b"about to be named")
    assert store.blobs.collect() == 2
    assert {file.name for file in files(store)} == {kept, wanted_again, new}


def test_nothing_is_collected_under_another_format(store):
    store.blobs.write(b"named in a way that this release does not know")
    store.db.redis.incr(key("format"))
    assert store.blobs.collect(0) == 0


def test_other_greenlets_run_while_one_waits_for_the_disk_and_no_lock_is_left_held(tmp_path):
    script = """
import gevent.monkey; gevent.monkey.patch_all()
import os, pathlib, sys, gevent
from labhour_store.blobs.folder import BlobFolder
ran, sleep = [], gevent.monkey.get_original("time", "sleep")
def slow(_):
    while not ran: sleep(0.01)
os.fsync = slow
gevent.spawn(ran.append, True)
folder = BlobFolder(pathlib.Path(sys.argv[1]))
folder.write(b"work"), folder.write(b"more")
assert folder.remove_all_but((), float("inf")) == 2
"""
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True, timeout=120)

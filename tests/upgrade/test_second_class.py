"""A class of 0.2, opened by this release. second_class.py says what it has."""

import itertools
import json
import shutil
import subprocess
from contextlib import closing, contextmanager

from labhour_store import Store, StoreError
from tests.deploy.classes import Served
from tests.helpers import eventually
from tests.store.test_records import contents
from tests.upgrade.killing import is_killed_in_check
from tests.upgrade.release import unpack
from tests.upgrade.same_grades import assert_goes_on, assert_same_grades
from tests.upgrade.second_class import KEPT, copy_labs, killed_at_work, shown_by

HELD = json.loads((KEPT / "held.json").read_text())


def served(folder):
    return Served(folder, "--trust-patches", LABHOUR_LABS=str(copy_labs(folder / "labs")))


def test_its_backup_opens_with_the_same_grades(today, tmp_path):
    with served(tmp_path) as stack:
        today.run(stack, "restore", KEPT / "class.backup")
        assert_same_grades(today, stack, HELD)


def test_its_folder_opens_with_the_same_grades_and_a_regrade_changes_none(today, tmp_path):
    unpack(KEPT / "data.tar.xz", tmp_path / "data")
    with served(tmp_path) as stack:
        assert_same_grades(today, stack, HELD)
        # Nothing tripped over the old format, and all but Redis log JSON.
        assert [
            line for line in stack.log.read_text().splitlines() if line.startswith(("Traceback", "["))
        ] == []
        for exercise in ("two-clock", "regraded", "paired"):
            report = today.json(stack, "regrade", exercise)
            assert report["regraded"] and report["changed"] == []


@contextmanager
def store_on(data):
    """Redis alone on a class's folder, so that nothing but the test migrates it."""
    command = ["redis-server", "--port", "0", "--unixsocket", "../redis.sock", "--appendonly", "yes"]
    with (
        subprocess.Popen([*command, "--save", ""], cwd=data / "redis", stdout=subprocess.DEVNULL) as server,
        closing(Store.connect(f"unix://{data}/redis.sock", data / "blobs")) as store,
    ):
        try:
            eventually(store.db.redis.dbsize, ignoring=StoreError)
            yield store
        finally:
            server.terminate()


def test_a_migration_that_is_stopped_at_any_command_ends_as_one_that_is_not(today, tmp_path_factory):
    folder = tmp_path_factory.mktemp("killed")  # short enough for a socket
    data = unpack(KEPT / "data.tar.xz", folder / "data")
    blobs = shutil.copytree(data / "blobs", folder / "blobs-as-left")
    with store_on(data) as store:
        redis = store.db.binary
        dumped = {name: redis.dump(name) for name in redis.scan_iter() if redis.ttl(name) < 0}

        def load():
            loading = redis.pipeline().flushall()
            for name, value in dumped.items():
                loading.restore(name, 0, value)
            loading.execute()
            for blob in (data / "blobs").glob("??/*"):
                if not (blobs / blob.parent.name / blob.name).exists():
                    blob.unlink()

        def outcome():
            store.check()
            return contents(store), store.blobs.lost()

        load()
        whole = outcome()
        for last in itertools.count():
            load()
            if not is_killed_in_check(store, at_command=last):
                break
            assert outcome() == whole, f"stopped at command {last}"
        # And a class whose every start is killed, each a little later than the one before.
        load()
        for each in range(last):
            is_killed_in_check(store, at_command=each)
    assert last and whole[1] == []
    with served(folder) as stack:
        assert_same_grades(today, stack, HELD)


def test_a_class_that_was_killed_at_work_goes_on_under_this_release(second, today, tmp_path):
    """Made now, since an attempt in the kept class has long been idle."""
    with killed_at_work(second, tmp_path) as (old, keys):
        held = shown_by(second, old, keys)
    with Served(tmp_path, "--trust-patches", LABHOUR_LABS=str(tmp_path / "labs")) as stack:
        assert_same_grades(today, stack, held)
        assert_goes_on(today, stack, held)

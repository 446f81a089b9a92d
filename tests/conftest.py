"""Fixtures for all tests: a real Redis, and a class on it."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from labhour_store import Store, StoreError
from tests.helpers import Cast, eventually

pytest_plugins = ["tests.containers"]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Under xdist, tests that share a costly fixture run in one worker: a folder's, and the containers'."""
    for item in items:
        group = "containers" if item.get_closest_marker("containers") else item.path.parent.name
        item.add_marker(pytest.mark.xdist_group(group))
    # They are few and long, so left to the end they would keep one worker idle.
    items.sort(
        key=lambda item: (not item.get_closest_marker("containers"), item.path.parent.name != "worlds")
    )


@pytest.fixture(scope="session")
def redis_server():
    # Not under tmp_path, whose name can be too long for a socket.
    with tempfile.TemporaryDirectory(prefix="lh-") as folder:
        socket = Path(folder, "redis.sock")
        command = ["redis-server", "--port", "0", "--unixsocket", socket, "--save", "", "--dir", folder]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
            store = Store.connect(f"unix://{socket}", Path(folder, "blobs"))
            store.blobs.folder.path.mkdir()
            try:
                eventually(store.db.redis.ping, ignoring=StoreError)
                yield store
            finally:
                store.close()
                server.terminate()


@pytest.fixture
def redis_url(redis_server, monkeypatch):
    """A real Redis and a blob folder, emptied for this test. Settings made in it name the folder."""
    for part in redis_server.blobs.folder.path.iterdir():
        shutil.rmtree(part) if part.is_dir() else part.unlink()
    monkeypatch.setenv("LABHOUR_BLOBS", str(redis_server.blobs.folder.path))
    redis_server.db.redis.config_set("maxmemory", 0)
    redis_server.db.redis.flushall()
    return redis_server.db.url


@pytest.fixture
def store(redis_server, redis_url):
    store = Store.connect(redis_url, redis_server.blobs.folder.path)
    store.check()
    yield store
    store.close()


@pytest.fixture
def cast(store):
    return Cast(store)


@pytest.fixture(scope="session")
def stack(tmp_path_factory):
    """One `labhour serve --trust-patches` for all tests. Use ids of your own in it."""
    from tests.deploy.classes import Served  # after pytest has loaded tests.containers as a plugin

    with Served(tmp_path_factory.mktemp("stack"), "--trust-patches") as served:
        yield served

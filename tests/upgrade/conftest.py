import json
import signal
from contextlib import closing, suppress
from types import SimpleNamespace

import psutil
import pytest

from labhour_store import Store
from labhour_store.keys import key
from tests.deploy.classes import Served, open_session
from tests.upgrade.first_class import hold_a_class, what_it_holds
from tests.upgrade.release import FIRST, SECOND, Release
from tests.worlds.kit import SHOP, write_world


@pytest.fixture(scope="session")
def first(tmp_path_factory):
    with closing(Release(tmp_path_factory.mktemp("first-release"), FIRST)) as release:
        yield release


@pytest.fixture(scope="session")
def second(tmp_path_factory):
    with closing(Release(tmp_path_factory.mktemp("second-release"), SECOND)) as release:
        yield release


@pytest.fixture(scope="session")
def today(tmp_path_factory):
    with closing(Release(tmp_path_factory.mktemp("this-release"))) as release:
        yield release


@pytest.fixture(scope="session")
def left(first, tmp_path_factory):
    """What the first release left when it was killed, with one submission still in RQ's queue."""
    stack = Served(
        tmp_path_factory.mktemp("upgrade"), "--trust-patches", command=[*first.python, "-m", "labhour"]
    )
    stack.up()
    family = psutil.Process(stack.process.pid).children(recursive=True)
    try:
        keys = hold_a_class(first, stack)
        session = open_session(stack, keys["s1"], "two-clock", max_turns=2)
        assert session.call().ok
        held = what_it_holds(first, stack)
        graders = [one for one in family if one.is_running() and "labhour_grader" in one.cmdline()]
        for grader in graders:
            grader.suspend()
        packet = stack.folder / "packet.zip"
        packet.write_bytes(next(iter(held["packets"].values())))
        # A worker that is stopped in the middle of its wait still takes one job, so there are five.
        waiting = json.loads(first.script(_SUBMIT, stack.url, packet, *keys.values()))
        with closing(Store.connect(f"unix://{stack.data}/redis.sock")) as store:
            assert store.db.redis.llen("rq:queue:grading") and store.db.redis.get(key("format")) == "1"
            dumped = {name: store.db.binary.dump(name) for name in store.db.binary.scan_iter()}
    finally:
        stack.process.kill()
        stack.process.wait()
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(signal.SIGKILL)
    return SimpleNamespace(stack=stack, keys=keys, session=session, held=held, waiting=waiting, dumped=dumped)


_SUBMIT = """
import json, sys
from labhour import Client
url, packet, *keys = sys.argv[1:]
print(json.dumps([Client(url, key).submit("two-clock", open(packet, "rb").read()) for key in keys]))
"""


@pytest.fixture(scope="session")
def upgraded(left):
    """This release, on the same folder and ports."""
    ports = {name: value for name, value in left.stack.values.items() if name.endswith("_PORT")}
    labs = left.stack.folder / "labs"
    write_world(labs, SHOP)
    with Served(left.stack.folder, "--trust-patches", LABHOUR_LABS=str(labs), **ports) as stack:
        yield stack

"""The processes that run worlds: what they are given, and how they are shared and stopped."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from labhour_episodes.host.pool import Worlds
from labhour_episodes.host.values import WorldFault
from tests.worlds.kit import COUNTER, PLAIN, SHOP, Player, write_world


def test_a_world_is_not_given_the_servers_secrets(tmp_path, monkeypatch):
    monkeypatch.setenv("LABHOUR_UPSTREAM_KEY", "sk-secret")
    tool = "@world.tool\ndef env(db):\n    return str(__import__('os').environ)"
    with Worlds(seconds=60) as worlds:
        status, env = Player(worlds, write_world(tmp_path, SHOP, tool))("env")
    assert (status, "PYTHONHASHSEED" in env, "sk-secret" in env) == (200, True, False)


WAITS = """
import pathlib, time

@world.tool
def wait(db, folder: str, mark: str):
    pathlib.Path(folder, mark).touch()
    while not pathlib.Path(folder, "go").exists():
        time.sleep(0.02)
"""


def test_classmates_go_on_while_the_workers_that_hold_their_state_are_stuck(tmp_path):
    lab = write_world(tmp_path, SHOP, PLAIN, COUNTER, WAITS)
    with Worlds(seconds=120) as worlds, ThreadPoolExecutor() as threads:
        classmate = Player(worlds, lab, "plain")
        classmate("add")
        stuck = [
            threads.submit(Player(worlds, lab, "plain", mark), "wait", folder=str(tmp_path), mark=mark)
            for mark in "ab"
        ]
        while not all((tmp_path / mark).exists() for mark in "ab"):
            time.sleep(0.02)
        assert classmate("add") == (200, 2)
        assert not any(each.done() for each in stuck)
        (tmp_path / "go").touch()


def test_a_tool_that_never_ends_is_stopped_and_its_line_is_named(tmp_path):
    tool = "@world.tool\ndef spin(db):\n    while True: pass"
    lab = write_world(tmp_path, SHOP, tool)
    with Worlds(seconds=3) as worlds, pytest.raises(WorldFault) as raised:
        Player(worlds, lab)("spin")
    assert "ran for over 3 s" in raised.value.detail
    assert 'desk/private/world.py", line 37 in spin' in raised.value.detail


def test_a_crowd_of_short_jobs_starts_no_more_workers(tmp_path):
    tool = "import os\n@world.tool\ndef work(db):\n    sum(range(500_000))\n    return os.getpid()"
    lab = write_world(tmp_path, SHOP, PLAIN, tool)
    with Worlds(seconds=120) as worlds, ThreadPoolExecutor(60) as threads:
        replies = set(threads.map(lambda seed: Player(worlds, lab, "plain", seed)("work"), range(60)))
    assert len(replies) == 2

"""One class of 60 students and 100,000 events beside one ten times its size, measured in alternation."""

import re
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import requests

from bench import Row, load, rig
from labhour.client import Client
from labhour_core.models.offer import Offer, Usage
from labhour_store import Ask, Settlement, Store
from tests.faults.crowd import reference_packet
from tests.helpers import envelope

_SIZES = ((60, 100_000), (600, 1_000_000))
_OFFER = Offer.of_one("model", 8)
_TURNS = 10
_FILLERS = 4
"""It divides both numbers of students, so that no student is in two processes."""
_REPLY = "The item is in stock at two depots, so there is no need to order more this week. " * 2
_TOOL_CALL = {"name": "lookup_sku", "args": {"sku": "SKU-1001"}}


class Hall:
    def __init__(self, stack: Any, students: int, events: int) -> None:
        self.stack, self.keys = stack, rig.enrol(stack, students)
        self.instructor = Client(stack.url, stack.key)
        self.browser, sign_in = requests.Session(), f"{stack.url}/sign-in"
        token = re.findall('name="csrf_token" value="(.+?)"', self.browser.get(sign_in).text)[0]
        self.browser.post(sign_in, {"do": "sign_in", "key": stack.key, "csrf_token": token})
        self.packet = reference_packet("two-clock")
        self.turn = cycle(self.keys.values())
        with closing(Store.connect(rig.redis_url(stack))) as store:
            before = store.room.memory()[0]
            # Only the filling skips the disk.
            store.db.redis.config_set("appendfsync", "no")
            sessions = -(-events // (2 * _TURNS + 1))
            with ProcessPoolExecutor(_FILLERS) as pool:
                keys = list(islice(cycle(self.keys.values()), sessions))
                shares = [keys[first::_FILLERS] for first in range(_FILLERS)]
                list(pool.map(partial(_record_sessions, store.db.url), shares))
            store.db.redis.config_set("appendfsync", "always")
            self.bytes_per_event = (store.room.memory()[0] - before) / sessions / (2 * _TURNS + 1)
        for _ in self.keys:
            self.submission()
        self.target = load.Target(f"{stack.proxy_url}/v1", [rig.session_key(stack, next(self.turn))])

    def call(self) -> None:
        load.run(self.target, 1, calls=20)

    def submission(self) -> None:
        with closing(Client(self.stack.url, next(self.turn))) as client:
            submitted = client.submit(rig.EXERCISE, self.packet)
            # Not `wait_for`, whose pauses would round the time.
            while client.submission(submitted)["pending"]:
                time.sleep(0.005)

    def projector(self) -> None:
        self._look_at("/board/live")

    def private_view(self) -> None:
        self._look_at("/room/live")

    def _look_at(self, page: str) -> None:
        assert self.browser.get(self.stack.url + page, allow_redirects=False).status_code == 200

    def ledger(self) -> None:
        assert sum(piece.count(b"\n") for piece in self.instructor.download("instructor", "ledger")) > 10**5

    def grades(self) -> None:
        self.instructor.operate("export_grades")

    def audit(self) -> None:
        assert self.instructor.operate("audit")["ok"]

    def peak_mb(self) -> float:
        """Of the console's worker, since it started."""
        status = Path(f"/proc/{rig.service(self.stack, 'console')[-1].pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def _record_sessions(url: str, student_keys: list[str]) -> None:
    with closing(Store.connect(url)) as store:
        for student_key in student_keys:
            _record_session(store, student_key)


def _record_session(store: Store, student_key: str) -> None:
    """Through the store's own scripts, as the proxy and the tool server would."""
    session = store.sessions.open(student_key, envelope(rig.EXERCISE, max_turns=30, local_token_budget=30000))
    for _ in range(_TURNS):
        asked = Ask(
            key=session.api_key, model="live", prompt_tokens=200, prompt_sha256="0" * 64, offer=_OFFER
        )
        call = store.calls.admit(asked)
        store.calls.settle(call.id, Settlement("ok", Usage(200, 40), 812.5, _REPLY, [_TOOL_CALL]))
        store.sessions.record_tool_call(session.session_id, "lookup_sku", _TOOL_CALL["args"], 200, 1.5)


def _medians(halls: list[Hall], action: Callable[[Hall], None], times: int) -> list[float]:
    return rig.median_seconds([partial(action, hall) for hall in halls], times)


def measure(folder: Path, rounds: int) -> Iterator[Row]:
    with rig.mock_upstream() as upstream, ExitStack() as stacks:
        halls = [
            Hall(stacks.enter_context(rig.served(folder / str(students), upstream, 8)), students, events)
            for students, events in _SIZES
        ]
        for name, action, count in (
            ("a call", Hall.call, 20),
            ("a submission, to its verdict", Hall.submission, 1),
            ("the projector's board", Hall.projector, 1),
            ("the private view", Hall.private_view, 1),
        ):
            small, large = (seconds * 1000 / count for seconds in _medians(halls, action, 15 * rounds))
            figures = f"{small:.1f} ms, then {large:.1f} ms; {large / small:.2f}x"
            yield Row(f"ten times the class: {name}", figures, "1.5x or less", large <= 1.5 * small)
        for name, action in (("ledger", Hall.ledger), ("grades export", Hall.grades), ("audit", Hall.audit)):
            small, large = _medians(halls, action, rounds)
            figures = f"{small:.3g} s, then {large:.3g} s; {large / small:.1f}x"
            yield Row(f"ten times the class: `{name}`", figures, "linear: 12x or less", large <= 12 * small)
        small, large = (hall.peak_mb() for hall in halls)
        figures = f"{small:.0f} MB, then {large:.0f} MB"
        yield Row("ten times the class: console's peak memory", figures, "flat: 1.2x", large <= 1.2 * small)
        yield Row("Redis memory for an event, with its index", f"{halls[-1].bytes_per_event:.0f} bytes")

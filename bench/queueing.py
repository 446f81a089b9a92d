"""A lecture hall waiting on few slots."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from statistics import median

from bench import Row, load, rig
from labhour_shared.store import Store

_STUDENTS, _SLOTS, _CALLS, _REPLY_SECONDS = 300, 8, 2, 0.25


def measure(folder: Path, rounds: int) -> Iterator[Row]:
    with (
        rig.mock_upstream() as upstream,
        rig.served(folder, upstream, _SLOTS) as stack,
        closing(Store.connect(rig.redis_url(stack))) as store,
    ):
        keys = [rig.session_key(stack, key) for key in rig.enrol(stack, _STUDENTS).values()]
        target = load.Target(f"{stack.proxy_url}/v1", keys)
        busy, asks = [], []
        for _ in range(rounds):
            store.db.redis.config_resetstat()
            run = load.run(target, _STUDENTS, calls=_CALLS, reply_seconds=_REPLY_SECONDS)
            # Only the time for which the mock was told to work counts as busy.
            busy.append(len(run.latencies) * _REPLY_SECONDS / _SLOTS / run.seconds)
            scripts = store.db.redis.info("commandstats")["cmdstat_evalsha"]["calls"]
            asks.append(scripts / sum(run.latencies))
    figures = f"{median(busy):.1%} busy; {median(asks):.1f} Redis scripts a second for each waiter"
    yield Row("300 students waiting on 8 slots, 0.25 s calls", figures, "95% or more", median(busy) >= 0.95)

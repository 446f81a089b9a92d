"""A lecture hall waiting on few slots."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from statistics import median

from bench import Row, load, rig
from labhour_store import Store

_STUDENTS, _SLOTS = 300, 8


def measure(folder: Path, rounds: int) -> Iterator[Row]:
    with (
        rig.mock_upstream() as upstream,
        rig.served(folder, upstream, _SLOTS) as stack,
        closing(Store.connect(rig.redis_url(stack))) as store,
    ):
        keys = [rig.session_key(stack, key) for key in rig.enrol(stack, _STUDENTS).values()]
        target = load.Target(f"{stack.proxy_url}/v1", keys)
        for seconds in (1, 0.25):
            runs = [_rush(store, target, seconds) for _ in range(rounds)]
            busy, asks = map(median, zip(*runs, strict=True))
            figures = f"{busy:.1%} busy; {asks:.1f} trips to Redis a second for each waiter"
            yield Row(
                f"300 students waiting on 8 slots, {seconds} s calls", figures, "95% or more", busy >= 0.95
            )


def _rush(store: Store, target: load.Target, seconds: float) -> tuple[float, float]:
    """Only the time for which the mock was told to work counts as busy."""
    store.db.redis.config_resetstat()
    run = load.run(target, _STUDENTS, calls=2, reply_seconds=seconds)
    trips = store.db.redis.info("commandstats")["cmdstat_evalsha"]["calls"]
    return len(run.latencies) * seconds / _SLOTS / run.seconds, trips / sum(run.latencies)

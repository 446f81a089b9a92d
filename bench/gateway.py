"""labhour's proxy and LiteLLM in alternation. Each has one core; load, Redis and upstream share the other."""

import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from statistics import median

from bench import Row, load, peer, rig
from bench.load import Target

_STUDENTS = 300
_SECONDS = 8


def measure(folder: Path, rounds: int) -> Iterator[Row]:
    with (
        rig.one_core_spared() as core,
        rig.mock_upstream() as upstream,
        rig.served(folder, upstream, _STUDENTS) as stack,
        peer.litellm(folder / "peer", upstream) as (peer_url, peer_pid),
    ):
        processes = {"labhour": rig.service(stack, "proxy"), "LiteLLM": rig.family(peer_pid)}
        keys = [rig.session_key(stack, key) for key in rig.enrol(stack, _STUDENTS).values()]
        targets = {
            "labhour": Target(f"{stack.proxy_url}/v1", keys),
            "LiteLLM": Target(peer_url, [f"sk-{number}" for number in range(_STUDENTS)]),
            "direct": Target(upstream, keys),
        }
        for name, own in processes.items():
            rig.pin(own, [core])
            load.run(targets[name], 10, seconds=2)
            _require_limits(name, targets[name])
        yield from _rows(targets, rounds)
        ours, theirs = (rig.resident_mb(own) for own in processes.values())
        figures = f"{ours:.0f} MB; LiteLLM {theirs:.0f} MB; 1/{theirs / ours:.1f}"
        yield Row("proxy memory after load", figures, "1/4 or less", ours <= theirs / 4)
        stack.labhour("audit")


def _require_limits(name: str, target: Target) -> None:
    too_many = peer.CALLS_AT_ONCE + 1
    try:
        load.run(target._replace(keys=[target.keys[-1]] * too_many), too_many, reply_seconds=1)
    except load.Refused as refused:
        if refused.args[0] == 429:
            time.sleep(2)
            return
        raise
    raise SystemExit(f"{name} let one key make {too_many} calls at once, so its limits are not on.")


def _latency_ms(target: Target, history_bytes: int) -> float:
    return load.run(target, 1, seconds=_SECONDS / 2, history_bytes=history_bytes).percentile(50) * 1000


def _rows(targets: Mapping[str, Target], rounds: int) -> Iterator[Row]:
    def medians(figure: Callable[[Target], float]) -> list[float]:
        found: dict[str, list[float]] = {name: [] for name in targets}
        for _ in range(rounds):
            for name, target in targets.items():
                found[name].append(figure(target))
                time.sleep(2)  # for what a gateway does after it has replied, on the core that both use
        return [median(own) for own in found.values()]

    ours, theirs, _ = medians(lambda target: load.run(target, 50, seconds=_SECONDS).per_second)
    figures = f"{ours:.0f}; LiteLLM {theirs:.0f}; {ours / theirs:.1f}x"
    yield Row("requests/s at 50 connections", figures, "14x or more", ours >= 14 * theirs)

    for what, history_bytes, share in (("a 1 KB request", 0, 6), ("a 400 KB agent history", 400_000, 4)):
        *through, direct = medians(partial(_latency_ms, history_bytes=history_bytes))
        ours, theirs = (latency - direct for latency in through)
        figures = f"{ours:.2f} ms; LiteLLM {theirs:.1f} ms; 1/{theirs / ours:.1f}"
        yield Row(f"latency added to {what}, p50", figures, f"1/{share} or less", ours <= theirs / share)

    ours, theirs, direct = medians(
        lambda target: load.run(target, _STUDENTS, reply_seconds=2, stream=True).percentile(99)
    )
    figures = f"{ours:.2f} s; LiteLLM {theirs:.1f} s; direct {direct:.2f} s; {ours / direct:.2f}x direct"
    yield Row("300 simultaneous 2 s streams, p99 finish", figures, "1.25x or less", ours <= 1.25 * direct)

"""What a call adds when it is translated, beside one that is passed through, and beside LiteLLM."""

import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

from bench import Row, load, peer, rig
from bench.load import MESSAGES, RESPONSES, Target

_SECONDS = 2
_CALLS: dict[str, dict[str, Any]] = {
    "a 1 KB request": {},
    "a 1 KB request, streamed": {"stream": True},
    "a 400 KB agent history": {"history_bytes": 400_000},
}


def measure(folder: Path, rounds: int) -> Iterator[Row]:
    with (
        rig.one_core_spared() as core,
        rig.mock_upstream("--chat-only") as upstream,
        rig.served(folder, upstream, 8) as stack,
        peer.litellm(folder / "peer", upstream) as (peer_url, peer_pid),
    ):
        rig.pin(rig.service(stack, "proxy") + rig.family(peer_pid), [core])
        keys = [rig.session_key(stack, key) for key in rig.enrol(stack, 1).values()]
        ours = {api: Target(f"{stack.proxy_url}/v1", keys, api) for api in (load.CHAT, MESSAGES, RESPONSES)}
        theirs = {api: Target(peer_url, ["sk-0"], api) for api in (MESSAGES, RESPONSES)}
        for what, options in _CALLS.items():
            added = _added_ms([Target(upstream, keys), *ours.values(), *theirs.values()], options, rounds)
            passed = added[0]
            for api, translated, peers in zip(theirs, added[1:3], added[3:], strict=True):
                figures = (
                    f"{translated:.2f} ms; passed {passed:.2f} ms, {translated / passed:.2f}x;"
                    f" LiteLLM {peers:.1f} ms, 1/{peers / translated:.1f}"
                )
                met = translated <= 2 * passed and translated <= peers / 3
                yield Row(
                    f"latency added to {what}, from {api.title()}, p50", figures, "2x; 1/3 or less", met
                )
        stack.labhour("audit")


def _added_ms(targets: list[Target], options: dict[str, Any], rounds: int) -> list[float]:
    """For each target after the first, which is the mock itself. A first round warms them up."""
    found: list[list[float]] = [[] for _ in targets]
    for _ in range(rounds + 1):
        for target, own in zip(targets, found, strict=True):
            own.append(load.run(target, 1, seconds=_SECONDS, **options).percentile(50) * 1000)
            time.sleep(0.5)  # for what a gateway does after it has replied, on the core that both use
    direct, *through = [median(own[1:]) for own in found]
    return [latency - direct for latency in through]

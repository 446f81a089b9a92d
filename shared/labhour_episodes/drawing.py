"""Which tasks an attempt has, and on which seeds."""

import hmac
import random
import secrets
from collections.abc import Sequence

from labhour_core.course.policy import Policy
from labhour_core.results.grades import RanOn
from labhour_episodes.attempt import Drawn, Purpose
from labhour_episodes.host.values import Outline


def tasks_for(purpose: Purpose, ran_on: RanOn, outline: Outline, policy: Policy) -> Sequence[str]:
    """One for each episode."""
    if purpose == "try":
        return outline.tasks
    if purpose == "final":
        return outline.hidden * policy.repeats
    hidden_too = (purpose, ran_on) == ("grade", "server") and not policy.final
    return (outline.tasks + outline.hidden * hidden_too) * policy.repeats


def drawn(tasks: Sequence[str], outline: Outline, secret: bytes | None = None) -> Drawn:
    """Shuffled, and on fresh seeds. With the same `secret`, all have the same seeds."""
    secret, dice, times = secret or secrets.token_bytes(32), random.SystemRandom(), dict.fromkeys(tasks, 0)
    draws = []
    for task in dice.sample(tasks, len(tasks)):
        times[task] += 1
        seed = hmac.digest(secret, f"{times[task]} {task}".encode(), "sha256")
        draws.append((task, int.from_bytes(seed[:16], "big")))
    return Drawn(tuple(draws), frozenset(outline.hidden), (dice.choice(outline.tasks), secrets.randbits(128)))

"""The keys of a policy that follow from a world and a class, and what the class's caps can pay for."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from labhour_core.course.policy import MOST, Allowance, Policy
from labhour_core.models.money import nanodollars
from labhour_core.models.offer import Price

LIVE_ATTEMPTS = 3
"""The best of many attempts on a live model is mostly luck."""
PRACTICE_PASSES = 3


class Workload(NamedTuple):
    """What one exercise of a world asks of a model, at most."""

    practice_episodes: int
    """In one pass."""
    attempt_episodes: int
    turns: int
    """Of one episode, as are the tokens."""
    tokens: int


def with_defaults(
    policy: Policy, unset: Collection[str], load: Workload, *, grades_live: bool, runs_agents: bool
) -> Policy:
    """`unset` has some of `FOLLOWING`."""
    attempts = LIVE_ATTEMPTS * grades_live if "max_attempts" in unset else policy.max_attempts
    # Practice and attempts each have an allowance of this size.
    graded = (attempts or LIVE_ATTEMPTS) * load.attempt_episodes * grades_live
    episodes, least = max(graded, PRACTICE_PASSES * load.practice_episodes), Allowance()
    defaults = {
        "max_attempts": attempts,
        "require_server_run": runs_agents,
        "practice_share": 0.5 if grades_live else 1,
        "allowance.turns": min(max(episodes * load.turns, least.turns), MOST),
        "allowance.tokens": min(max(episodes * load.tokens, least.tokens), MOST),
    }
    changes: dict[str, Any] = {}
    for path in unset:
        table, _, key = path.rpartition(".")
        (changes.setdefault(table, {}) if table else changes)[key] = defaults[path]
    return policy.overridden(changes)


class Left(NamedTuple):
    """What an exercise has spent, and what the course may still spend."""

    spent_tokens: int
    spent_nanodollars: int
    course_nanodollars: int | None


def attempts_paid_for(policy: Policy, load: Workload, prices: Sequence[Price], left: Left) -> int:
    """For the whole class, if practice takes all its share and each episode all its envelope."""
    practice = max(policy.class_tokens * policy.practice_share - left.spent_tokens, 0)
    episodes = [(policy.class_tokens - left.spent_tokens - practice) // load.tokens]
    output = min(load.turns * policy.max_output_tokens, load.tokens)
    if dearest := max((most_nanodollars(price, load.tokens, output) for price in prices), default=0):
        practice = max(most_nanodollars(price, practice, practice) for price in prices)
        if policy.class_dollars != "none":
            cap = nanodollars(policy.class_dollars)
            practice = min(practice, max(cap * policy.practice_share - left.spent_nanodollars, 0))
            episodes.append((cap - left.spent_nanodollars - practice) // dearest)
        if left.course_nanodollars is not None:
            episodes.append((left.course_nanodollars - practice) // dearest)
    return max(int(min(episodes)), 0) // load.attempt_episodes


def most_nanodollars(price: Price, tokens: float, most_output: float) -> float:
    """What so many tokens can cost, however long the prompts and whatever upstream does with its cache."""
    every = (price, *price.tiers)
    prompt = max(max(one.input, one.cached_input, one.cache_write, one.hours_write) for one in every)
    output = max(one.output for one in every)
    return (tokens * prompt + most_output * max(output - prompt, 0)) * 1000

"""What a world's functions give back: awaited if it must be, and read as a share or a truth value."""

import inspect
import math
import re
import reprlib
from collections.abc import Awaitable, Collection, Mapping
from decimal import Decimal
from numbers import Number, Real
from typing import Any

from pydantic_core import to_json

from labhour_episodes.authoring.mistake import Mistake
from labhour_episodes.authoring.outcome import Outcome
from labhour_episodes.authoring.world import TaskCheck
from labhour_episodes.steps import Asked, Executed

_ROUNDING = 1e-6


def awaited(value: Any) -> Any:
    while inspect.isawaitable(value):
        import asyncio  # slow to import, and few worlds need it

        value = asyncio.run(_result(value))
    return value


async def _result(value: Awaitable[Any]) -> Any:
    return await value


def share_of(check: TaskCheck, episode: Outcome) -> float:
    """How much of a check is met, from 0 to 1. For a `never`, 1 is that it happened."""
    value = _unwrapped(awaited(check.test(episode)))
    try:
        if isinstance(value, Real | Decimal):
            return _of_number(value, is_never=not check.points)
        return _is_true(value, episode)
    except Mistake as advice:
        raise Mistake(f"The check {check.name!r} gave {reprlib.repr(value)}. {advice}") from None


def overall_score(given: Any) -> float:
    value = _unwrapped(awaited(given))
    if not (isinstance(value, Real | Decimal) and -_ROUNDING <= float(value) <= 1 + _ROUNDING):
        raise Mistake(f"@world.score gave {reprlib.repr(value)}. It must give a number from 0 to 1.")
    return min(max(0.0, float(value)), 1.0)


def _unwrapped(value: Any) -> Any:
    """One of numpy's values as Python's own."""
    return value.item() if getattr(value, "shape", None) in ((), (1,)) else value


def _of_number(value: Real | Decimal, is_never: bool) -> float:
    if isinstance(value, int):
        if value < 0 and not is_never:
            raise Mistake("A count cannot be below 0. Compare it with something.")
        return bool(value)
    share = float(value)
    if is_never and not math.isnan(share):
        return abs(share) > _ROUNDING
    if not -_ROUNDING <= share <= 1 + _ROUNDING:
        raise Mistake("A float must be from 0 to 1, and so must a Decimal or a Fraction.")
    return share if _ROUNDING < share < 1 - _ROUNDING else round(share)


def _is_true(value: Any, episode: Outcome) -> bool:
    """Python would take `"wrong"`, `(False, "why")` and a function that was not called for true."""
    if value is None or isinstance(value, re.Match | Executed | Asked):
        return value is not None
    if callable(value):
        raise Mistake("That is a function. Call it.")
    if hasattr(value, "shape") or inspect.isgenerator(value):
        raise Mistake("Put all() or any() round it.")
    if isinstance(value, Collection):
        if value and _may_be_a_verdict(value) and not _is_part_of(episode, value):
            raise Mistake(
                "Give one truth value or one share. Use all() or any() for several, and hint= for words."
            )
        return bool(value)
    if hasattr(value, "__bool__") and not isinstance(value, Number) and value is not NotImplemented:
        return bool(value)
    raise Mistake("Give True or False, or a share from 0 to 1.")


def _may_be_a_verdict(value: Collection[Any]) -> bool:
    if isinstance(value, str | bytes | tuple):
        return True
    members = map(_unwrapped, value.values() if isinstance(value, Mapping) else value)
    return any(
        each is True or (isinstance(each, Real | Decimal) and 0 <= float(each) < 1) for each in members
    )


def _is_part_of(episode: Outcome, value: Any) -> bool:
    """Then the check has looked it up, and asks only whether it is there."""
    if isinstance(value, str) and value.strip().casefold() == episode.answer.strip().casefold():
        return True
    whole = [episode.db, episode.calls, episode.asked, episode.replies]
    return to_json(value, fallback=repr) in to_json(whole, fallback=repr)

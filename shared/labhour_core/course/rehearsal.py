"""A rehearsal is a class apart: its students take only its exercises, and are in no export.

It is known by its ids. All that tells it from the real class is here.
"""

from collections.abc import Iterable
from typing import Protocol, TypeVar

PREFIX = "simulated."


class _Identified(Protocol):
    @property
    def id(self) -> str: ...


Member = str | _Identified
"""A student or an exercise, or the id of one."""

_M = TypeVar("_M", bound=Member)


def is_simulated(member: Member) -> bool:
    return (member if isinstance(member, str) else member.id).startswith(PREFIX)


def together(one: Member, other: Member) -> bool:
    """Whether both are of the real class, or both of the rehearsal."""
    return is_simulated(one) == is_simulated(other)


def beside(member: Member, others: Iterable[_M]) -> list[_M]:
    return [other for other in others if together(member, other)]


def real(members: Iterable[_M]) -> list[_M]:
    return [member for member in members if not is_simulated(member)]

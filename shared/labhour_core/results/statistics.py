"""How far a score can be trusted: how steadily its tasks pass, and its 95% interval."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from math import ceil, comb, floor, fsum, sqrt
from typing import NamedTuple, TypeVar

_Z = 1.959964  # 2.5% of a normal distribution is above this
_DIGITS = 6
_T = TypeVar("_T")


class Interval(NamedTuple):
    low: float
    high: float

    def widened(self, digits: int) -> "Interval":
        """Rounded outwards, so that it keeps a width."""
        unit = 10**digits
        return Interval(floor(round(self.low * unit, 9)) / unit, ceil(round(self.high * unit, 9)) / unit)


def by_task(episodes: Iterable[tuple[str | None, _T]]) -> list[list[_T]]:
    tasks = defaultdict(list)
    for task, outcome in episodes:
        tasks[task].append(outcome)
    return list(tasks.values())


def pass_k(tasks: Collection[Sequence[bool]]) -> tuple[float, ...]:
    """pass^1, pass^2 and so on, as far as every task has that many runs.

    As in tau-bench (Yao et al., 2024): the chance that k runs of a task all pass, averaged over tasks.
    Where c of a task's n runs passed, C(c, k) / C(n, k) estimates that chance with no bias.
    """
    return tuple(
        round(fsum(comb(sum(runs), k) / comb(len(runs), k) for runs in tasks) / len(tasks), _DIGITS)
        for k in range(1, min(map(len, tasks)) + 1)
    )


def interval(tasks: Collection[Sequence[float]]) -> Interval:
    """For the mean score on tasks like these. Runs of one task go together, so a task counts once."""
    means = [fsum(runs) / len(runs) for runs in tasks]
    score = fsum(map(fsum, tasks)) / sum(map(len, tasks))
    variance = fsum((mean - score) ** 2 for mean in means) / len(means)
    return _interval(score, min(variance, score * (1 - score)), len(means))


def interval_around(score: float, tasks: int) -> Interval:
    """For a score that is no mean. Its spread is unknown, so this takes the most that a mean's can be."""
    return _interval(score, score * (1 - score), tasks)


def _interval(mean: float, variance: float, tasks: int) -> Interval:
    """Gaffke's, which is Clopper and Pearson's where each task scores 0 or 1."""
    return Interval(1 - _upper(1 - mean, variance, tasks), _upper(mean, variance, tasks)).widened(_DIGITS)


def _upper(mean: float, variance: float, tasks: int) -> float:
    """Add a task that scores 1, weigh all at random, and take the 97.5th percentile of their mean."""
    if mean > 1 - 10**-_DIGITS:
        return 1
    count = tasks + 1
    centre = (tasks * mean + 1) / count
    spread = tasks * (variance + (1 - mean) ** 2 / count) / count
    # That mean is close to the beta distribution that has its centre and its variance.
    size = centre * (1 - centre) * (count + 1) / spread - 1
    return _top_of_beta(centre * size, (1 - centre) * size)


def _top_of_beta(a: float, b: float) -> float:
    """Its 97.5th percentile, by Paulson's approximation of F (Abramowitz and Stegun, 26.6.15)."""
    u, v = 1 / (9 * max(a, 1)), 1 / (9 * max(b, 1))
    root = sqrt((1 - u) ** 2 * v + (1 - v) ** 2 * u - _Z**2 * u * v)
    f = (((1 - u) * (1 - v) + _Z * root) / ((1 - v) ** 2 - _Z**2 * v)) ** 3
    return a * f / (a * f + b)

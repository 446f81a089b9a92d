"""The leaderboard, and where its entries go in the plot of score against cost."""

import math
from typing import NamedTuple

from flask import render_template

from labhour_console.course import current_course
from labhour_console.operations.work.leaderboard import Entry, Ranking, leaderboard
from labhour_console.pages.page import Page


class Dot(NamedTuple):
    """In percentages of the plot, from its top left."""

    entry: Entry
    x: float
    y: float
    top: float
    bottom: float


class CostPlot(NamedTuple):
    dots: list[Dot]
    ticks: list[tuple[float, float]]
    """A place, and its cost."""


def leaderboard_page(exercise: str) -> str:
    return render_template(
        "leaderboard.html", board=leaderboard(current_course(), exercise=exercise), plot=_plot
    )


def _plot(ranking: Ranking) -> CostPlot:
    """Costs differ by factors, so their scale is logarithmic. What is free stands at its left end."""
    costs = [one.cost for one in ranking.entries if one.cost] or [1]
    low, high = math.floor(math.log10(min(costs))), math.floor(math.log10(max(costs))) + 1

    def across(cost: float) -> float:
        return round(8 + 88 * (math.log10(cost) - low) / (high - low), 2) if cost else 2

    def down(score: float) -> float:
        return round(96 - 92 * score, 2)

    dots = [
        Dot(one, across(one.cost), down(one.score), down(one.high), down(one.low)) for one in ranking.entries
    ]
    return CostPlot(dots, [(across(10**power), 10**power) for power in range(low, high + 1)])


PAGES = [Page("/leaderboard/<exercise>", "signed in", leaderboard_page)]

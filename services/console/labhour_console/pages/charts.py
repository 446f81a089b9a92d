"""Where things go in the board's timetable and scatter plot, and in a session's timeline."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from labhour_console.pages.templating import span
from labhour_core.labs import lab
from labhour_core.results.events import CallEvent, Event, ToolEvent
from labhour_core.results.wording import score_text


class Box(NamedTuple):
    title: str
    minutes: int
    spent_ms: int
    left_ms: int
    current: bool


def timetable(blocks: Sequence[lab.Block], elapsed_ms: int) -> list[Box]:
    placed = []
    for block in blocks:
        length = block.minutes * 60_000
        spent = min(max(elapsed_ms, 0), length)
        placed.append(Box(block.title, block.minutes, spent, length - spent, 0 <= elapsed_ms < length))
        elapsed_ms -= length
    return placed


class Scatter(NamedTuple):
    """Places are percentages of an axis. Both axes have the same logarithmic scale."""

    ticks: list[tuple[float, str]]
    points: list[tuple[float, float, bool]]
    """Across, up, and whether the model took longer than the tool."""


def scatter(clocks: Sequence[tuple[float, float]]) -> Scatter:
    """The fixture answers in under a millisecond and a live model in many seconds, and both must show."""
    low, high = -1, math.ceil(math.log10(max([10_000, *map(max, clocks)])))

    def place(ms: float) -> float:
        power = math.log10(max(ms, 10**low))
        return round(4 + 92 * (power - low) / (high - low), 1)

    return Scatter(
        [(place(10**power), span(10**power)) for power in range(low, high + 1)],
        [(place(generate), place(execute), generate >= execute) for generate, execute in clocks],
    )


class ChartColumn(NamedTuple):
    """In percentages of the plot."""

    left: float
    width: float
    height: float
    students: int


class Spread(NamedTuple):
    ticks: list[tuple[str, float]]
    series: list[list[ChartColumn]]


def spread(*series: Sequence[float]) -> Spread:
    """Scores by tenths, rounded down, so that the last column is of full marks alone."""
    counts = [Counter(math.floor(round(score * 10, 6)) for score in scores) for scores in series]
    tallest, step = max([1, *(count for each in counts for count in each.values())]), 100 / 11
    width = round(0.84 * step / len(series), 2)
    return Spread(
        [(score_text(tenth / 10), round((tenth + 0.5) * step, 2)) for tenth in range(11)],
        [
            [
                ChartColumn(
                    round((tenth + 0.08) * step + index * width, 2),
                    width,
                    round(90 * count / tallest, 2),
                    count,
                )
                for tenth, count in sorted(each.items())
            ]
            for index, each in enumerate(counts)
        ],
    )


class Bar(NamedTuple):
    """Percentages of the time from a session's first event to its last."""

    event: Event
    start: float
    queued: float
    length: float


def bars(events: Sequence[Event]) -> list[Bar]:
    """An event is recorded when it ends, so its bar is drawn backwards from there."""
    spans = [_span(event) for event in events]
    first = min((start for start, _, _ in spans), default=0)
    whole = max(max((sum(parts) for parts in spans), default=0) - first, 1)
    return [
        Bar(event, *(round(99 * part / whole, 2) for part in (start - first, queued, length)))
        for event, (start, queued, length) in zip(events, spans, strict=True)
    ]


def _span(event: Event) -> tuple[float, float, float]:
    """When it began, how long it queued, and how long it ran."""
    match event:
        case CallEvent():
            return event.at_ms - event.t_generate_ms - event.t_queue_ms, event.t_queue_ms, event.t_generate_ms
        case ToolEvent():
            return event.at_ms - event.t_execute_ms, 0, event.t_execute_ms
    return event.at_ms, 0, 0

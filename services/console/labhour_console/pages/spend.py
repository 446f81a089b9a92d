"""What live models have cost."""

from typing import NamedTuple

from flask import render_template, request
from werkzeug.wrappers import Response

from labhour_console.course import current_course
from labhour_console.operations.calls import spend
from labhour_console.operations.work import exercises
from labhour_console.pages.page import Page, download, fields
from labhour_core.models.money import dollars_text

_COLOURS = 6


class Segment(NamedTuple):
    """Places are percentages of the chart's width."""

    part: spend.SpendPart
    colour: int
    start: float
    length: float


class SpendRow(NamedTuple):
    line: spend.SpendLine
    segments: list[Segment]
    cap: float | None


class Chart(NamedTuple):
    """A bar for each exercise, with a segment for each model. It is of tokens where nothing had a price."""

    in_dollars: bool
    rows: list[SpendRow]
    colours: dict[str, int]


def chart(spent: spend.Spend) -> Chart:
    in_dollars = bool(spent.total.dollars)

    def size(of: spend.Sum) -> float:
        return (
            (of.dollars or 0) if in_dollars else max(of.input_tokens + of.output_tokens, of.unpriced_tokens)
        )

    drawn = [part for part in spent.parts if size(part)]
    models = dict.fromkeys(part.model for part in drawn)
    colours = {model: place % _COLOURS for place, model in enumerate(models)}
    own = {line.id: [part for part in drawn if part.exercise == line.id] for line in spent.exercises}
    caps = {line.id: line.cap_dollars if in_dollars else None for line in spent.exercises}
    widest = max(
        [*(sum(map(size, parts)) for parts in own.values()), *filter(None, caps.values())], default=0
    )
    scale = 99.5 / (widest or 1)
    rows = []
    for line in spent.exercises:
        start, segments = 0.0, []
        for part in own[line.id]:
            segments.append(Segment(part, colours[part.model], round(start, 2), round(size(part) * scale, 2)))
            start += size(part) * scale
        cap = caps[line.id]
        rows.append(SpendRow(line, segments, None if cap is None else round(cap * scale, 2)))
    return Chart(in_dollars, rows, colours)


def spend_page() -> str:
    course, only = current_course(), request.args.get("exercise", "")
    spent, every = spend.spend(course, exercise=only), exercises.list_exercises(course)
    return render_template("spend.html", spent=spent, chart=chart(spent), only=only, exercises=every)


def cap_course() -> str:
    cap = spend.cap_course(current_course(), **fields("dollars", "reason")).cap_dollars
    return "The course has no cap." if cap is None else f"The course may spend {dollars_text(cap)} in all."


def export_spend() -> Response:
    only = request.args.get("exercise", "")
    text = spend.export_spend(current_course(), exercise=only).csv
    return download(text.encode(), f"spend-{only}.csv" if only else "spend.csv", "text/csv")


PAGES = [
    Page("/spend", "staff of every section", spend_page, (cap_course,)),
    Page("/spend/export", "staff of every section", export_spend),
]

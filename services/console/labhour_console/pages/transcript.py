"""One session, read as a conversation, for its student, their partner and their staff."""

from collections import Counter
from typing import NamedTuple

from flask import Response, make_response, render_template, request

from labhour_console.course import current_course
from labhour_console.operations.records import transcripts
from labhour_console.pages.page import Page
from labhour_core.transcripts.recording import GAPS, CallStep, Recording, ToolStep
from labhour_core.transcripts.replies import plain_json
from labhour_core.transcripts.story import Turn, tell

_TURNS = 250
_LEAST_PERCENT = 0.4


class TimeBar(NamedTuple):
    """A row of the waterfall, in percent of its width."""

    turn: int
    label: str
    kind: str
    start: float
    queued: float
    length: float
    ms: float


class ComparedRun(NamedTuple):
    """A call's tokens, and their heights in percent."""

    turn: int
    prompt: int
    output: int
    prompt_height: float
    output_height: float


def transcript_page(session: str) -> str:
    return render_template("transcript.html", **_shown(session))


def transcript_live(session: str) -> Response:
    if request.args.get("seen") == transcripts.progress(current_course(), session):
        return Response(status=204)
    return make_response(render_template("parts/transcript.html", **_shown(session)))


def _shown(session: str) -> dict[str, object]:
    course = current_course()
    progress = transcripts.progress(course, session)
    story = tell(recording := transcripts.recording(course, session))
    pages = max(1, -(-len(story.turns) // _TURNS))
    page = min(max(request.args.get("page", 1, int), 1), pages)
    turns = story.turns[(page - 1) * _TURNS : page * _TURNS]
    steps = [step for step in recording.steps if isinstance(step, CallStep | ToolStep)]
    first_marked = {mark.code: turn.number for turn in turns[::-1] for mark in turn.all_marks}
    counts = Counter(mark.code for turn in turns for mark in turn.all_marks)
    return {
        "recording": recording,
        "author": course.store.students.get(recording.student),
        "progress": progress,
        "turns": turns,
        "page": page,
        "pages": pages,
        "calls": [step for step in steps if isinstance(step, CallStep)],
        "runs": [step for step in steps if isinstance(step, ToolStep)],
        "gaps": _gaps(recording, turns),
        "marks": [(code, count, first_marked[code]) for code, count in counts.items()],
        "bars": _bars(turns),
        "columns": _columns(turns),
        "as_json": plain_json,
    }


def _gaps(recording: Recording, turns: list[Turn]) -> list[str]:
    steps = [*recording.steps, *(turn.step for turn in turns if turn.step)]
    return [GAPS[gap] for gap in dict.fromkeys(step.gap for step in steps) if gap]


def _bars(turns: list[Turn]) -> list[TimeBar]:
    rows: list[tuple[int, str, CallStep | ToolStep, float]] = []
    for turn in turns:
        rows += [(turn.number, f"call {turn.number}", turn.step, turn.step.queued_ms)] if turn.step else []
        rows += [(turn.number, use.name, run, 0) for use in turn.in_order for run in use.runs]
    rows = rows[: 4 * _TURNS]
    began = min((step.began_ms - queued for _, _, step, queued in rows), default=0)
    scale = (100 - _LEAST_PERCENT) / max(max((step.at_ms for _, _, step, _ in rows), default=0) - began, 1)
    return [
        TimeBar(
            number,
            label,
            step.kind,
            round((step.began_ms - queued - began) * scale, 2),
            round(queued * scale, 2),
            round(max(step.ms * scale, _LEAST_PERCENT), 2),
            step.ms,
        )
        for number, label, step, queued in rows
    ]


def _columns(turns: list[Turn]) -> list[ComparedRun]:
    """A call from the first release has only its total."""
    steps = [(turn.number, turn.step) for turn in turns if turn.step]
    scale = 100 / max([1, *(step.tokens for _, step in steps)])
    parts = [
        (number, step.tokens if step.prompt_tokens is None else step.prompt_tokens, step.tokens)
        for number, step in steps
    ]
    return [
        ComparedRun(
            number, prompt, total - prompt, round(prompt * scale, 2), round((total - prompt) * scale, 2)
        )
        for number, prompt, total in parts
    ]


PAGES = [
    Page("/sessions/<session>", "signed in", transcript_page),
    Page("/sessions/<session>/live", "signed in", transcript_live),
]

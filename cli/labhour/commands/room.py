from argparse import ArgumentParser, Namespace
from datetime import datetime
from zoneinfo import ZoneInfo

from labhour.client import Json
from labhour.commands import subcommands
from labhour.commands.instructor import add_exercise_and_student, add_reason, operate, records_table
from labhour.printing import output
from labhour_core.inputs.jsonio import compact
from labhour_core.inputs.text import clip
from labhour_core.models.money import dollars_text
from labhour_core.results.events import (
    AttemptEvent,
    CallEvent,
    EpisodeEvent,
    Event,
    FaultEvent,
    InstructorEvent,
    RefusalEvent,
    SubmissionEvent,
    ToolEvent,
    VerdictEvent,
    read_event,
)
from labhour_core.results.wording import score_text, scored_text

_COLUMNS = (
    "id",
    "name",
    "connected",
    "stuck_on",
    "practice",
    "score",
    "in_flight",
    "waiting",
    "turns_left",
    "tokens_left",
    "passed",
    "volunteer",
)


def define_room(parser: ArgumentParser) -> None:
    add = subcommands(parser)
    showing = add("show", show)
    showing.add_argument("--page", type=int, default=1, metavar="N", help="a page has 60 students")
    showing.add_argument("--section", default="", metavar="SECTION", help="only this one")
    following = add("timeline", timeline)
    following.add_argument("student", metavar="STUDENT")
    for command in (showing, following):
        command.add_argument("--exercise", default="", metavar="EXERCISE")
    topping = add("top-up", top_up)
    add_exercise_and_student(topping)
    topping.add_argument("--turns", type=int, default=0, metavar="N")
    topping.add_argument("--tokens", type=int, default=0, metavar="N")
    topping.add_argument("--dollars", default="0", metavar="DOLLARS", help="where allowance.dollars is set")
    freeing = add("free", free)
    freeing.add_argument("student", metavar="STUDENT")
    naming = add("volunteer", volunteer)
    add_exercise_and_student(naming)
    switches = [naming, add("pause", pause), add("fixture-only", fixture_only)]
    for command in switches:
        command.add_argument("--off", dest="on", action="store_false", help="undo it")
    granting, retrying = add("attempt", grant_attempt), add("retry", allow_retry)
    add_exercise_and_student(granting)
    retrying.add_argument("exercise", metavar="EXERCISE")
    retrying.add_argument("student", nargs="?", default="", metavar="STUDENT", help="default: everyone")
    for command in (topping, freeing, granting, retrying, *switches):
        add_reason(command, required=True)
    add("timezone", timezone).add_argument(
        "name", nargs="?", default="", metavar="ZONE", help="such as Europe/Lisbon"
    )


def show(args: Namespace) -> int:
    """Show who is stuck, absent or in flight, what each has left, and the class's spend."""
    return operate(args, "watch", _room_text, "exercise", "section", "page")


def timeline(args: Namespace) -> int:
    """Show one student's sessions, with their calls and tool calls."""
    return operate(args, "timeline", _timeline_text, "student", "exercise")


def top_up(args: Namespace) -> int:
    """Add to a student's allowance of the live model."""

    def text(left: Json) -> str:
        money = "" if left["dollars_left"] is None else f", and {dollars_text(left['dollars_left'])}"
        return (
            "{student} now has {turns_left} turns and {tokens_left} tokens left".format(**left) + f"{money}."
        )

    return operate(args, "top_up", text, "exercise", "student", "turns", "tokens", "dollars", "reason")


def grant_attempt(args: Namespace) -> int:
    """Give a student, and their partner, one more attempt than max_attempts allows."""
    text = "Attempts left for {student}: {attempts_left}."
    return operate(args, "grant_attempt", text.format_map, "exercise", "student", "reason")


def allow_retry(args: Namespace) -> int:
    """Let erred attempts go on, with three more tries and more time."""

    def text(allowed: Json) -> str:
        laptops = allowed["on_laptops"]
        others = [one for one in allowed["students"] if one not in laptops]
        lines = [f"The server runs the erred episodes of these again: {', '.join(others)}."] * bool(others)
        again = (
            f"These may finish the attempt on their laptop, by repeating its command: {', '.join(laptops)}."
        )
        return "\n".join(lines + [again] * bool(laptops)) or "No attempt has erred."

    return operate(args, "allow_retry", text, "exercise", "student", "reason")


def free(args: Namespace) -> int:
    """End a student's calls, which frees their place in flight and their slot."""
    return operate(args, "free", "Calls of {student} ended: {calls}.".format_map, "student", "reason")


def volunteer(args: Namespace) -> int:
    """Let a student use the live model, where the policy is live = "volunteers"."""
    text = f"{args.student} is {'now' if args.on else 'no longer'} a volunteer."
    return operate(args, "volunteer", lambda _: text, "exercise", "student", "on", "reason")


def pause(args: Namespace) -> int:
    """Refuse all new model calls."""
    text = "The room is paused." if args.on else "The room goes on."
    return operate(args, "pause", lambda _: text, "on", "reason")


def fixture_only(args: Namespace) -> int:
    """Answer every call with the fixture model."""
    text = "Everyone is on the fixture model." if args.on else "Each exercise's policy applies again."
    return operate(args, "fixture_only", lambda _: text, "on", "reason")


def timezone(args: Namespace) -> int:
    """Show or set the class's time zone."""
    return operate(args, "timezone", "The class's time zone is {timezone}.".format_map, "name")


def _desk(row: Json) -> Json:
    why = row["stuck_on"] or row["lapses"] or ["under the pass mark"]
    scores = {"practice": score_text(row["practice_score"]), "score": score_text(row["score"])}
    return {**row, **scores, "stuck_on": why[:1] * row["stuck"]}


def _room_text(room: Json) -> str:
    exercise = room["exercise"]
    lines = [
        "{id} ({lab})".format(**exercise) if exercise else "No exercise is open.",
        "Slots: {slots_busy} of {slots}, {queued} waiting. Stuck: {stuck}. Not connected: {absent}.".format(
            **room
        ),
        *(
            [f"Live tokens: {room['class_tokens_used']} of {exercise['policy']['class_tokens']}."]
            if exercise
            else []
        ),
        *([f"Priced calls cost {dollars_text(spent)}."] if (spent := room["class_dollars_used"]) else []),
        *room["warnings"],
        *["The room is paused."] * room["paused"],
        *["Everyone is on the fixture model."] * room["fixture_only"],
        *(f"  {count:>4}  {code}" for code, count in room["codes"]),
        "",
        records_table(list(map(_desk, room["students"])), *_COLUMNS),
        *(["Page {page} of {pages}.".format(**room)] if room["pages"] > 1 else []),
    ]
    return "\n".join(lines)


def _timeline_text(student: Json) -> str:
    parts, zone = ["{name} ({id})".format(**student)], ZoneInfo(student["timezone"])
    for session in student["sessions"]:
        rows = [_event_row(event, zone) for event in session["events"]]
        heading = (
            f"Session {session['session']} at {_local(session['at'], zone)}: {compact(session['envelope'])}"
        )
        parts.append(f"{heading}\n{output.table(('at', 'kind', 'what'), rows)}" if rows else heading)
    if rows := [_event_row(event, zone) for event in student["other_events"]]:
        parts.append(f"Outside sessions\n{output.table(('at', 'kind', 'what'), rows)}")
    return "\n\n".join(parts)


def _local(at: str, zone: ZoneInfo) -> str:
    return datetime.fromisoformat(at).astimezone(zone).isoformat(timespec="milliseconds")


def _event_row(fields: Json, zone: ZoneInfo) -> tuple[str, str, str]:
    event = read_event(fields)
    return _local(event.at, zone), event.kind, _event_text(event)


def _event_text(event: Event) -> str:
    match event:
        case CallEvent():
            said = ", ".join(call.name for call in event.tool_calls) or clip(event.reply, 60)
            said = said or event.upstream_code or ""
            return f"{event.backend} {event.outcome}, {event.tokens} tokens, {event.t_generate_ms} ms: {said}"
        case ToolEvent():
            return f"{event.name} {event.status}, {event.t_execute_ms} ms: {clip(compact(event.args), 60)}"
        case RefusalEvent():
            return f"{', '.join(event.codes)} x{event.count}"
        case InstructorEvent():
            return ": ".join(filter(None, [event.action, event.why])) + f" (by {event.by})"
        case FaultEvent():
            return f"the {event.blame}'s: {event.message}"
        case EpisodeEvent():
            return f"{event.task} {scored_text(event.verdict, event.score)}: {clip(event.answer, 60)}"
        case SubmissionEvent() | AttemptEvent():
            return event.submission
        case VerdictEvent():
            return f"{event.submission} {scored_text(event.verdict, event.score)}"
    return ""

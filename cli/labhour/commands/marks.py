"""Marking by hand, releasing grades, and appeals."""

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from textwrap import indent

from labhour.client import Client, Json
from labhour.commands import Run, runs
from labhour.commands.instructor import add_exercise_and_student, add_reason, operate, records_table
from labhour.printing import output
from labhour.printing.scores import item_lines
from labhour_core.errors import Refusal
from labhour_core.inputs.text import clip

_OUTSTANDING = {
    "unmarked": "Unmarked",
    "proposed": "Of those, with a mark to confirm",
    "flagged": "Flagged for a second look",
    "copied": "Flagged as a copy",
    "erred": "Erred, or still being graded",
    "awaiting_final": "Awaiting the final run",
    "absent": "With nothing that counts",
    "in_time": "Still in time to hand in",
}
_NAMED = 20


def add_marking(add: Callable[[str, Run], ArgumentParser]) -> None:
    """To `labhour grades`."""
    marking = add("mark", mark)
    add_exercise_and_student(marking)
    marking.add_argument("item", metavar="ITEM", help="its name in the lab's [marking]")
    marking.add_argument("points", type=points, metavar="POINTS", help="or `none` to take the mark away")
    marking.add_argument("--comment", metavar="TEXT", help="the student sees it on release")
    marking.add_argument("--flag", dest="flagged", action="store_true", help="ask for a second look")
    add_exercise_and_student(add("sheet", sheet))
    editing = add("rubric", rubric)
    editing.add_argument("exercise", metavar="EXERCISE")
    editing.add_argument("--apply", action="store_true", help="take the lab's rubric")
    editing.add_argument(
        "--rename", action="append", default=[], nargs=2, metavar=("OLD", "NEW"), help="move an item's marks"
    )
    editing.add_argument(
        "--reweighted",
        choices=("propose", "keep", "scale"),
        default="propose",
        help="marks for an item whose points changed: to be confirmed, or with the same points or share",
    )
    add_reason(editing)
    releasing = add("release", release)
    releasing.add_argument("exercise", metavar="EXERCISE")
    releasing.add_argument("--dry-run", action="store_true", help="only show how the marking stands")
    releasing.add_argument("--yes", action="store_true", help="do not ask first, at a terminal")
    add_reason(releasing)
    listing = add("appeals", appeals)
    listing.add_argument("exercise", nargs="?", default="", metavar="EXERCISE", help="only this one")
    listing.add_argument("--section", default="", metavar="SECTION", help="only this one")
    answering = add("answer", answer)
    add_exercise_and_student(answering)
    answering.add_argument("text", metavar="TEXT")
    answering.add_argument("--close", action="store_true", help="the student can add no more")


def points(text: str) -> float | None:
    if text.lower() == "none":
        return None
    if not 0 <= (value := float(text.replace(",", "."))) < float("inf"):
        raise ArgumentTypeError("must be a number from 0 to the item's points, or none")
    return value


def mark(args: Namespace) -> int:
    """Give a team's mark for one item."""

    def text(done: Json) -> str:
        was = done["replaced"]
        told = "This replaces {points:g} of {out_of:g}, which {marker} gave at {at}.\n"
        return (told.format(**was) if was and was["points"] is not None else "") + _sheet_text(done)

    return operate(args, "mark", text, "exercise", "student", "item", "points", "comment", "flagged")


def sheet(args: Namespace) -> int:
    """Show a team's marks, who gave them, and the upload that they are for."""
    return operate(args, "sheet", _sheet_text, "exercise", "student")


def _sheet_text(found: Json) -> str:
    doubts = {"files_changed": "its files have changed", "reweighted": "its points have changed"}
    lines = [
        f"{', '.join(found['team'])} in {found['exercise']}. Upload: {found['upload'] or 'none counts'}."
    ]
    lines += item_lines(found["grade"])
    for item in (one for one in found["items"] if one["mark"]):
        given = item["mark"]
        if item["doubt"]:
            proposal = "{marker} gave {points:g} of {out_of:g}".format(**given)
            lines.append(
                f"{item['name']}: {proposal}, but {doubts[item['doubt']]}. Mark it again to confirm."
            )
        elif given["flagged"]:
            lines.append(f"{item['name']}: {given['marker']} asks for a second look.")
    markers = {one["mark"]["marker"] for one in found["items"] if one["points"] is not None}
    lines += [f"Marked by {', '.join(sorted(markers))}."] * bool(markers)
    grade = found["grade"]["points"]
    return "\n".join([*lines, "There is no grade yet." if grade is None else f"Grade: {grade:g}."])


def rubric(args: Namespace) -> int:
    """Show what an edit of the lab's [marking] would do to the marks, or apply it."""
    if args.apply:
        renames = dict(args.rename)
        return operate(
            args, "apply_rubric", _rubric_text, "exercise", "reweighted", "reason", renames=renames
        )
    if args.rename or args.reweighted != "propose":
        raise Refusal("invalid_request", "--rename and --reweighted go with --apply. Nothing was changed.")
    return operate(args, "rubric_edits", _rubric_text, "exercise")


def _rubric_text(edits: Json) -> str:
    own = edits["marking"]
    parts = (
        [("automatic", own["automatic"]), *((one["name"], one["points"]) for one in own["items"])]
        if own
        else []
    )
    lines = [output.table(("part", "points"), parts) if own else f"{edits['exercise']} has no items."]
    return "\n".join([*lines, *(_edit_lines(edits) or ["That is as its lab has it."])])


def _edit_lines(edits: Json) -> list[str]:
    lines = [
        f"Marks that are kept for {item}, which is no longer an item: {count}."
        for item, count in edits["set_aside"].items()
    ]
    if edits["differs"]:
        lines.append(f"The lab's rubric differs. After `labhour grades rubric {edits['exercise']} --apply`:")
        lines += [f"  {effect}" for effect in edits["effects"]]
        lines += [
            f"  Marked in {one['item']}: {_some(one['students'])}"
            for one in edits["items"]
            if one["students"]
        ]
    return lines


def _some(students: list[str]) -> str:
    return ", ".join(students[:_NAMED]) + ", …" * (len(students) > _NAMED)


def release(args: Namespace) -> int:
    """Show how the marking stands, and let students and the LMS have the grades."""
    state = Client.signed_in().operate("readiness", exercise=args.exercise)
    if args.dry_run:
        return output.done(args.json, state, _readiness_text(state))
    output.warn(_readiness_text(state))
    if state["held"] and not args.yes and sys.stdin.isatty():
        output.warn("Release the grades? This cannot be undone. [y/N]")
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise Refusal("not_confirmed", "Nothing was released.")
    text = f"The grades of {args.exercise} are released."
    return operate(args, "release", lambda _: text, "exercise", "reason")


def _readiness_text(state: Json) -> str:
    always = ("unmarked", "flagged", "erred") if state["rubric"]["marking"] else ("erred",)
    lines = [f"Students with a grade: {state['graded']}."]
    lines += [
        f"{label}: {len(state[name])}" + (f" ({_some(state[name])})" if state[name] else ".")
        for name, label in _OUTSTANDING.items()
        if state[name] or name in always
    ]
    if rows := [one | {"marker": one["marker"] or "all"} for one in state["spread"]]:
        columns = ("item", "out_of", "marker", "marks", "lowest", "median", "mean", "highest")
        tidy = [{name: f"{v:g}" if isinstance(v, float) else v for name, v in one.items()} for one in rows]
        lines += ["", records_table(tidy, *columns)]
    return "\n".join([*lines, *_edit_lines(state["rubric"])])


def appeals(args: Namespace) -> int:
    """List the appeals, with the whole thread of each that is open."""

    def text(found: list[Json]) -> str:
        rows = [one | {"last": clip(one["thread"][-1]["text"], 50)} for one in found]
        table = records_table(rows, "exercise", "student", "name", "state", "last")
        threads = [_thread_text(one) for one in found if one["state"] == "open"]
        return "\n\n".join([table, *threads]) if found else "No student has appealed."

    return operate(args, "appeals", text, "exercise", "section")


def answer(args: Namespace) -> int:
    """Answer a student's appeal. To change the grade, mark the item again."""
    return operate(args, "answer", _thread_text, "exercise", "student", "text", "close")


def _thread_text(found: Json) -> str:
    said = [f"{one['by']}, {one['at']}:\n{indent(one['text'], '  ')}" for one in found["thread"]]
    return "\n".join(["The appeal of {student} in {exercise} is {state}.".format(**found), *said])


def define_appeal(parser: ArgumentParser) -> None:
    parser.add_argument("exercise", metavar="EXERCISE")
    parser.add_argument("text", metavar="TEXT", help="what staff should look at, and why")
    runs(parser, appeal)


def appeal(args: Namespace) -> int:
    sent = Client.signed_in().appeal(args.exercise, args.text)
    return output.done(args.json, sent, f"{_thread_text(sent)}\n`labhour status` will show the answer.")

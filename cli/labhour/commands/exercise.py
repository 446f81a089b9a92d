import json
import re
import tomllib
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from labhour.client import Json
from labhour.commands import subcommands
from labhour.commands.instructor import add_exercise_and_student, add_reason, operate, records_table
from labhour.commands.records import confirm
from labhour.printing import output
from labhour_core.course.policy import Policy, by_path
from labhour_core.errors import Refusal
from labhour_core.inputs.tables import parse_toml
from labhour_core.inputs.text import decode

_TIMES = ("opens_at", "closes_at", "section")

_BARE = re.compile(r"([^\W\d]|[$.])[\w.,/ -]*")


def define_exercise(parser: ArgumentParser) -> None:
    add = subcommands(parser)
    opening = add("open", open_exercise)
    opening.add_argument("lab", metavar="LAB")
    opening.add_argument("--id", required=True, help="today's exercise_id, such as lab-03")
    add("list", list_exercises)
    add("show", show_exercise).add_argument("exercise", metavar="EXERCISE")
    setting = add("set", set_exercise)
    setting.add_argument("exercise", metavar="EXERCISE")
    setting.add_argument("--restart-timer", action="store_true", help="start the board's timetable from now")
    for command in (opening, setting):
        command.add_argument(
            "settings",
            nargs="*",
            type=_setting,
            metavar="KEY=VALUE",
            help="such as live=all or allowance.turns=80",
        )
        command.add_argument("--policy", type=Path, metavar="FILE", help="policy keys, in TOML")
        command.add_argument(
            "--closes-at",
            default="",
            metavar="TIME",
            help="14:30, '2027-03-01 14:30' or never, in the class's zone",
        )
        command.add_argument("--opens-at", default="", metavar="TIME", help="likewise, or none")
        command.add_argument(
            "--section", default="", metavar="SECTION", help="the two times are this section's alone"
        )
    closing = add("close", close_exercise)
    closing.add_argument("exercise", metavar="EXERCISE")
    removing = add("remove", remove_exercise)
    removing.add_argument("exercise", metavar="EXERCISE")
    removing.add_argument("--yes", action="store_true", help="don't ask, even if students have work in it")
    extending = add("extend", extend)
    add_exercise_and_student(extending)
    extending.add_argument(
        "--minutes", type=int, required=True, metavar="N", help="past the class's closing time"
    )
    pairing = add("pair", pair)
    pairing.add_argument("exercise", metavar="EXERCISE")
    pairing.add_argument(
        "students", nargs="*", metavar="STUDENT", help="two or more; one alone leaves their pair"
    )
    pairing.add_argument("--rest", action="store_true", help="pair all who are alone, in the roster's order")
    for command in (setting, closing, removing, extending, pairing):
        add_reason(command)


def open_exercise(args: Namespace) -> int:
    """Open a lab for the class, or open a closed exercise again."""
    return operate(args, "open_exercise", _summary, "lab", "id", *_TIMES, policy=_policy(args))


def list_exercises(args: Namespace) -> int:
    """List the exercises. With --json, their policies too."""
    return operate(args, "list_exercises", lambda rows: records_table(rows, "id", "lab", "open", "closes_at"))


def show_exercise(args: Namespace) -> int:
    """Show an exercise's policy, extensions and pairs."""

    def show(found: Json) -> str:
        lines = [_summary(found), "", *_policy_lines(found["policy"], found["unset"]), ""]
        lines += [f"Extension: {one['student']}, {one['minutes']} minutes" for one in found["extensions"]]
        return "\n".join([*lines, *(f"Pair: {' + '.join(team)}" for team in found["teams"])]).rstrip()

    return operate(args, "show_exercise", show, "exercise")


def set_exercise(args: Namespace) -> int:
    """Change an exercise's policy or times. Keys that are not named stay as they are."""
    fields = ("exercise", *_TIMES, "restart_timer", "reason")
    return operate(args, "set_exercise", _summary, *fields, policy=_policy(args))


def close_exercise(args: Namespace) -> int:
    """End an exercise's sessions, and take no more submissions, late or not."""
    return operate(args, "close_exercise", _summary, "exercise", "reason")


def remove_exercise(args: Namespace) -> int:
    """Remove an exercise with its work and grades, for good. It asks first if there is work."""

    def show(removed: Json) -> str:
        return f"{args.exercise} is removed." + " Delete its column in the LMS yourself." * bool(
            removed["in_lms"]
        )

    try:
        return operate(args, "remove_exercise", show, "exercise", "reason", with_work=args.yes)
    except Refusal as refusal:
        if refusal.code != "exercise_has_work":
            raise
        output.warn(refusal.message)
    confirm("remove", f"{args.exercise} and all that work")
    return operate(args, "remove_exercise", show, "exercise", "reason", with_work=True)


def extend(args: Namespace) -> int:
    """Give one student a later closing time."""

    def show(result: Json) -> str:
        return f"For {args.student}, {args.exercise} closes at {result['closes_at'] or 'no set time yet'}."

    return operate(args, "extend", show, "exercise", "student", "minutes", "reason")


def pair(args: Namespace) -> int:
    """Form pairs, whose verdicts count for both. With no student named, list the pairs."""

    def show(teams: list[list[str]]) -> str:
        return "\n".join(" + ".join(team) for team in teams) or "There are no pairs."

    if args.students:
        return operate(args, "pair", show, "exercise", "students", "reason")
    if args.rest:
        return operate(args, "pair_the_rest", show, "exercise", "reason")
    return operate(args, "list_teams", show, "exercise")


def _setting(text: str) -> dict[str, Any]:
    """A line of TOML, in which a word, a list of names or a price needs no quotes."""
    name, _, value = text.partition("=")
    word = value.strip()
    try:
        return tomllib.loads(
            f"{name} = '{word}'" if _BARE.fullmatch(word) and word not in ("true", "false") else text
        )
    except tomllib.TOMLDecodeError:
        raise ArgumentTypeError(
            f"{text!r} is not KEY=VALUE, as in live=all or 'bands.max_turns=[1,12]'"
        ) from None


def _policy(args: Namespace) -> dict[str, Any]:
    """Checked here too, so that a mistake is reported with its file's name."""
    layers = [("KEY=VALUE", setting) for setting in args.settings]
    if args.policy:
        where = str(args.policy)
        layers.insert(
            0, (where, parse_toml(decode(args.policy.read_bytes(), where), "invalid_policy", where))
        )
    merged: dict[str, Any] = {}
    for where, layer in layers:
        Policy().overridden(layer, where)
        merged |= {
            key: merged.get(key, {}) | value if isinstance(value, dict) else value
            for key, value in layer.items()
        }
    return merged


def _policy_lines(policy: Json, unset: list[str]) -> Iterator[str]:
    """TOML that --policy would take."""
    for path, value in by_path(policy).items():
        yield f"{path} = {json.dumps(value)}" + "  # by default" * (path in unset)


def _summary(exercise: Json) -> str:
    state = "open" if exercise["open"] else "closed"
    closing = " It closes at {closes_at} ({timezone}).".format(**exercise) if exercise["closes_at"] else ""
    live = f" Live model: {exercise['policy']['live']}."
    opening = f" Students get it from {exercise['opens_at']}." if exercise["opens_at"] else ""
    late = exercise["policy"]["late"]
    closing += " Late work is not scored until you set late.days." * (
        late["penalty_per_day"] > 0 == late["days"]
    )
    sections = "".join(
        f"\n{name}: opens {own['opens_at'] or 'as the class'}, closes {own['closes_at'] or 'as the class'}."
        for name, own in exercise["sections"].items()
    )
    grading = "".join(f"\n{line}" for line in exercise.get("grading", ()))
    about = live + opening + closing + sections + grading if exercise["open"] else ""
    return f"{exercise['id']} ({exercise['lab']}) is {state}.{about}"

"""`labhour eval`."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from contextlib import closing
from pathlib import Path
from typing import Any

from labhour.client import Client
from labhour.commands import runs
from labhour.commands.submit import print_notes
from labhour.printing import output
from labhour.printing.scorecard import print_grade
from labhour.runs.episodes import HandIn, Practice, Wanted
from labhour.runs.evaluating import evaluate
from labhour.runs.naming import class_session, offline_session
from labhour.runs.running import find_program, own_envelope
from labhour_core.errors import Unchecked
from labhour_core.limits import PRACTICE_REPEATS
from labhour_core.results.grades import Grade


def define_eval(parser: ArgumentParser) -> None:
    parser.add_argument("exercise", metavar="EXERCISE", help="today's id; `labhour status` lists them")
    parser.add_argument("--task", action="append", metavar="NAME", help="practise only this task")
    parser.add_argument("--repeat", type=_repeats, metavar="K", help="practise each task K times")
    parser.add_argument("--sample", type=_sample, metavar="N", help="practise N tasks, drawn at random")
    about = "practise on the values of your earlier practice episode: its id, its start, or `last`"
    parser.add_argument("--again", type=_named, metavar="SESSION", help=about)
    parser.add_argument("--hand-in", action="store_true", help="make a graded attempt, on every task")
    parser.add_argument(
        "--offline", action="store_true", help="practise with no class; EXERCISE is then a lab's name"
    )
    parser.add_argument(
        "--envelope", type=Path, metavar="FILE", help="default: envelope.json, else the lab's"
    )
    runs(parser, run_eval)
    parser.add_argument("command", nargs="+", metavar="CMD", help="your agent, after --")
    parser.set_defaults(command=[], refuse_usage=parser.error)


def _repeats(text: str) -> int:
    if not (text.isdecimal() and 1 <= int(text) <= PRACTICE_REPEATS):
        raise ArgumentTypeError(f"must be a number from 1 to {PRACTICE_REPEATS}")
    return int(text)


def _sample(text: str) -> int:
    if not (text.isdecimal() and int(text)):
        raise ArgumentTypeError("must be a number, 1 or more")
    return int(text)


def _named(text: str) -> str:
    if not text:
        raise ArgumentTypeError("must name a session")
    return text


def run_eval(args: Namespace) -> int:
    if args.hand_in and (args.task or args.repeat or args.sample or args.again):
        args.refuse_usage(
            "--hand-in runs every task as the exercise says, "
            "so it takes no --task, --repeat, --sample or --again"
        )
    if args.again and (args.task or args.sample):
        args.refuse_usage("--again runs that episode's task, so it takes no --task or --sample")
    if args.hand_in and args.offline:
        args.refuse_usage("--offline is practice: handing in needs the class")
    _check_command(args.command)
    envelope, wanted = own_envelope(args.envelope), Wanted(args.task or (), args.repeat or 1, args.sample)
    if args.offline:
        wanted = wanted._replace(again=offline_session(args.again)) if args.again else wanted
        return print_grade(_offline(args, envelope, wanted), args.json)
    with closing(Client.signed_in()) as client:
        if args.hand_in:
            verdict = _hand_in(client, args, envelope)
        else:
            wanted = wanted._replace(again=class_session(client, args.again)) if args.again else wanted
            verdict = evaluate(Practice(client, args.exercise, envelope, wanted), args.command)
            output.warn("labhour: this was practice, and changed no grade.")
    return print_grade(verdict, args.json)


def _check_command(command: list[str]) -> None:
    """Before a mistyped name, or the wrong folder, costs an attempt."""
    find_program(command[0])
    for script in command[1:2]:
        if re.fullmatch(r"\S+\.(py|js|mjs|ts|sh)", script) and not Path(script).exists():
            raise Unchecked("file_missing", f"{script} does not exist. Go to your agent's folder.", script)


def _offline(args: Namespace, envelope: Any, wanted: Wanted) -> Grade:
    # Here, since these imports are slow and a class's students don't need them.
    from labhour.offline.practice import OfflinePractice, find_world
    from labhour_episodes.host.pool import Worlds

    with Worlds() as worlds:
        return evaluate(OfflinePractice(worlds, find_world(args.exercise), envelope, wanted), args.command)


def _hand_in(client: Client, args: Namespace, envelope: Any) -> Grade:
    attempt = HandIn(client, args.exercise, envelope)
    left = "" if attempt.attempts_left is None else f" Attempts left after this one: {attempt.attempts_left}."
    doing = "going on with" if attempt.resumed else "started"
    by = f"{attempt.finish_by:%H:%M}"
    output.warn(f"labhour: {doing} attempt {attempt.id}. Episodes to run: {attempt.due}.{left}")
    output.warn(f"labhour: it is graded on the {attempt.graded_on} model, and must be finished by {by}.")
    try:
        grade = evaluate(attempt, args.command)
    except BaseException:
        output.warn(f"labhour: the attempt is unfinished. Run this again by {by} to go on.")
        raise
    print_notes(client, attempt.id)
    if "episode_interrupted" in grade.reasons and not {"tries_exhausted", "time_is_up"} & set(grade.reasons):
        output.warn(f"labhour: run this again by {by}. Only what erred is run, and it costs no attempt.")
    elif grade.error:
        output.warn("labhour: tell the instructor, who can mend the lab or let this attempt go on.")
    return grade

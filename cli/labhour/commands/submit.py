import sys
import time
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from pathlib import Path

from labhour.client import Client
from labhour.commands import runs
from labhour.printing import output
from labhour.printing.scorecard import print_grade
from labhour_core.errors import Refusal, Unchecked
from labhour_core.labs.packets import pack, pick
from labhour_core.labs.version import LabVersion
from labhour_core.results.grades import Grade

_LOOK_SECONDS = 1
_SILENT_LOOKS = 120


def define_submit(parser: ArgumentParser) -> None:
    parser.add_argument("exercise", metavar="EXERCISE", help="today's id; `labhour status` lists them")
    parser.add_argument("folder", type=Path, metavar="DIR", help="your folder, or a zip of it")
    kind = parser.add_mutually_exclusive_group()
    kind.add_argument(
        "--try", dest="as_a_try", action="store_true", help="practise on the server, at no attempt"
    )
    kind.add_argument("--baseline", metavar="NAME", help="for instructors: put it on the leaderboard")
    runs(parser, submit)


def submit(args: Namespace) -> int:
    client = Client.signed_in()
    packet = _packet(client, args.exercise, args.folder)
    if args.baseline is None:
        submission = client.submit(args.exercise, packet, as_a_try=args.as_a_try)
    else:
        submission = client.upload("baselines", packet, exercise=args.exercise, name=args.baseline)["id"]
    output.warn(f"labhour: stored as submission {submission}. Waiting for the verdict.")
    _show_progress(client, submission)
    try:
        return print_grade(Grade.from_json(client.wait_for(submission)), args.json)
    except Unchecked as cause:
        if cause.code != "not_run":
            raise
        return output.done(args.json, {"submission": submission, "verdict": None, "score": None}, "STORED")
    finally:
        print_notes(client, submission)


def print_notes(client: Client, submission: str) -> None:
    """What it means for the grade."""
    sys.stdout.flush()
    with suppress(Unchecked):
        for note in client.submission(submission)["notes"]:
            output.warn(f"labhour: {note}")


def define_choose(parser: ArgumentParser) -> None:
    parser.add_argument("submission", metavar="SUBMISSION", help="the id that `labhour submit` printed")
    runs(parser, choose)


def choose(args: Namespace) -> int:
    chosen = Client.signed_in().choose(args.submission)
    late = f" It is late, and loses {chosen['penalty'] * 100:g}% of its score." * bool(chosen["penalty"])
    text = "{submission} counts in {exercise}, until you choose another.".format(**chosen)
    return output.done(args.json, chosen, text + late)


def _show_progress(client: Client, submission: str) -> None:
    """For as long as the server is running an agent. Ctrl-C stops only the waiting."""
    shown, silent = None, 0
    while silent < _SILENT_LOOKS:
        try:
            progress = client.submission(submission).get("progress")
        except Unchecked:
            silent += 1
        else:
            if not progress:
                return
            if progress["text"] != shown:
                output.warn(f"labhour: {progress['text']}")
            shown, silent = progress["text"], 0
        time.sleep(_LOOK_SECONDS)


def _packet(client: Client, exercise_id: str, folder: Path) -> bytes:
    """Only the files that the server's copy of the lab asks for leave this machine."""
    exercises = client.status()["exercises"]
    name = next((exercise["lab"] for exercise in exercises if exercise["id"] == exercise_id), None)
    if name is None:
        ids = ", ".join("{id} ({lab})".format(**exercise) for exercise in exercises if exercise["open"])
        raise Refusal(
            "unknown_exercise", f"No exercise has the id {exercise_id!r}. Open now: {ids or 'none'}."
        )
    files, choice = pick(LabVersion.of(Path(name), client.lab_files(name)), folder)
    output.warn(f"labhour: sending {choice.taken()}")
    for line in choice.not_taken():
        output.warn(f"labhour: left out, {line}")
    return pack(files)

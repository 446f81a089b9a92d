"""`labhour transcript` and `labhour compare`."""

import json
from argparse import ArgumentParser, Namespace
from contextlib import closing
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import track

from labhour.client import Client
from labhour.commands import runs
from labhour.printing import output
from labhour.printing.pseudonyms import Known, Pseudonyms
from labhour.runs.recordings import SOURCE_HELP, fetch_recording, read_recording
from labhour_core.errors import Refusal
from labhour_core.transcripts.comparing import Parting, first_parting
from labhour_core.transcripts.forms import as_atif, as_messages, as_text
from labhour_core.transcripts.recording import GAPS, Recording
from labhour_core.transcripts.story import tell

_FORMS = {"text": as_text, "atif": as_atif, "messages": as_messages}


def define_transcript(parser: ArgumentParser) -> None:
    which = parser.add_mutually_exclusive_group(required=True)
    which.add_argument("session", metavar="SESSION", nargs="?", help=SOURCE_HELP)
    which.add_argument("--exercise", metavar="ID", help="for staff: every session, under pseudonyms")
    parser.add_argument("--format", choices=_FORMS, help="default: text, or atif with --json or --exercise")
    parser.add_argument(
        "--out", type=Path, metavar="PATH", help="the file to write, or with --exercise the folder"
    )
    runs(parser, transcript)


def transcript(args: Namespace) -> int:
    form = args.format or ("atif" if args.json or args.exercise else "text")
    if args.exercise:
        return _export(args.exercise, form, args.out or Path(f"{args.exercise}-transcripts"), args.json)
    recording = read_recording(args.session)
    if form != "text":
        _warn_of_gaps(recording)
    value = _FORMS[form](tell(recording))
    if args.out:
        _write(args.out, value)
        return output.done(args.json, {"file": str(args.out)}, f"Wrote {args.out}.")
    return output.done(args.json, value, _text(value))


def _export(exercise: str, form: str, folder: Path, as_json: bool) -> int:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise Refusal("folder_exists", f"{folder} is not empty. Name a new folder with --out.")
    with closing(Client.signed_in()) as client:
        authors = client.operate("list_transcripts", exercise=exercise)
        folder.mkdir(parents=True, exist_ok=True)
        names = Pseudonyms([Known(one["pseudonym"], one["own_words"], one["names"]) for one in authors])
        sessions = [
            (f"{one['pseudonym']}-{number:03}", one["pseudonym"], session)
            for one in authors
            for number, session in enumerate(one["sessions"], 1)
        ]
        console, partial = Console(stderr=True), 0
        for name, pseudonym, session in track(
            sessions, "Sessions", console=console, transient=True, disable=not console.is_terminal
        ):
            recording = fetch_recording(client, session).model_copy(update={"student": pseudonym})
            partial += any(step.gap for step in recording.steps)
            value = names.hidden(_FORMS[form](tell(recording)), pseudonym, session, name)
            _write(folder / f"{name}.{'txt' if form == 'text' else 'json'}", value)
    text = (
        f"Wrote {len(sessions)} sessions to {folder}. "
        + f"{partial} of them lack some prompts or tool results. " * bool(partial)
        + "Students' names, ids, logins, emails and home folders are replaced. All else is as they typed it."
    )
    return output.done(as_json, {"folder": str(folder), "sessions": len(sessions), "partial": partial}, text)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, indent=2)


def _write(file: Path, value: Any) -> None:
    file.write_bytes(f"{_text(value)}\n".encode(errors="backslashreplace"))


def _warn_of_gaps(*recordings: Recording) -> None:
    for gap in dict.fromkeys(step.gap for recording in recordings for step in recording.steps):
        if gap:
            output.warn(f"labhour: some prompts and tool results are not in this. {GAPS[gap]}")


def define_compare(parser: ArgumentParser) -> None:
    parser.add_argument("one", metavar="A", help=SOURCE_HELP)
    parser.add_argument("other", metavar="B")
    parser.add_argument("--calls", action="store_true", help="compare only the tool calls, as dual-run does")
    runs(parser, compare)


def compare(args: Namespace) -> int:
    recordings = read_recording(args.one), read_recording(args.other)
    _warn_of_gaps(*recordings)
    one, other = map(tell, recordings)
    in_calls = first_parting(one, other, calls_only=True)
    parting = in_calls if args.calls else first_parting(one, other)
    lines = (
        _parting_lines("They", parting)
        if parting
        else ["They make the same tool calls." if args.calls else "They are the same, in all that was kept."]
    )
    if parting and (not in_calls or in_calls[1:] != parting[1:]):
        lines += [
            "",
            *(
                _parting_lines("Their tool calls", in_calls)
                if in_calls
                else ["Their tool calls are the same."]
            ),
        ]
    value = {
        "same": parting is None,
        "first_difference": parting._asdict() if parting else None,
        "first_difference_in_tool_calls": in_calls._asdict() if in_calls else None,
    }
    output.done(args.json, value, "\n".join(lines))
    return output.FAILED if parting else output.DONE


def _parting_lines(who: str, parting: Parting) -> list[str]:
    where = f"at call {parting.call}" if parting.call else "before the first call"
    return [
        f"{who} part {where}, in {parting.what}" + f" ({parting.path})" * bool(parting.path) + ":",
        f"  A  {parting.one}",
        f"  B  {parting.other}",
    ]

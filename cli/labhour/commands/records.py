"""The class's data as a whole."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from tempfile import TemporaryDirectory

from rich.console import Console
from rich.status import Status

from labhour.client import Client
from labhour.commands import runs
from labhour.commands.instructor import operate, records_table
from labhour.printing import output
from labhour_core.errors import Refusal


def _working(doing: str) -> Status:
    """A spinner, at a terminal only."""
    return Console(stderr=True, quiet=not sys.stderr.isatty()).status(doing)


def define_ledger(parser: ArgumentParser) -> None:
    parser.add_argument("--student", metavar="STUDENT")
    parser.add_argument("--exercise", metavar="EXERCISE")
    runs(parser, ledger)


def ledger(args: Namespace) -> int:
    """The lines are ASCII, with every control character escaped. With --json they become one array."""
    pieces = Client.signed_in().download("instructor", "ledger", student=args.student, exercise=args.exercise)
    held = "["
    for piece in map(bytes.decode, pieces):
        if args.json:
            text = held + piece.replace("\n", ",")
            piece, held = text[:-1], text[-1]
        sys.stdout.write(piece)
    if args.json:
        print(held.removesuffix(",") + "]")
    return output.DONE


def define_audit(parser: ArgumentParser) -> None:
    runs(parser, audit)


def audit(args: Namespace) -> int:
    with _working("Recomputing the counters"):
        found = Client.signed_in().operate("audit")
    summary = "Events: {events}. Counters recomputed: {counters}. ".format(**found)
    faults = f"These disagree:\n{records_table(found['mismatches'], 'counter', 'stored', 'expected')}"
    output.done(args.json, found, summary + ("All agree with the ledger." if found["ok"] else faults))
    return output.DONE if found["ok"] else output.FAILED


def define_backup(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="such as class.jsonl.gz")
    runs(parser, backup)


def download_to(file: Path, route: str, **query: str) -> int:
    """Its size. It is private, and an older file of the same name is replaced only once this is whole."""
    client = Client.signed_in()
    with TemporaryDirectory(dir=file.parent.resolve(strict=True)) as folder:
        draft = Path(folder, "download")
        draft.touch(0o600)
        with draft.open("wb") as out, _working("Saving") as status:
            for piece in client.download("instructor", route, **query):
                out.write(piece)
                status.update(f"Saving: {out.tell() / 1e6:.1f} MB")
        draft.replace(file)
    return file.stat().st_size


def confirm(word: str, what: str) -> None:
    output.warn(f"This removes {what} at {Client.signed_in().url}, for good.\nType {word} to go on:")
    if sys.stdin.readline().strip() != word:
        raise Refusal("not_confirmed", "Nothing was removed.")


def backup(args: Namespace) -> int:
    args.file = args.file.expanduser()  # Windows's shells leave a ~ as it is
    replaced = args.file.exists()
    size = download_to(args.file, "backup")
    text = f"Saved the class to {args.file} ({size} bytes). It holds students' names and work."
    text += " Replaced the older file of that name." * replaced
    return output.done(args.json, {"file": str(args.file), "bytes": size, "replaced": replaced}, text)


def define_restore(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE")
    runs(parser, restore)


def restore(args: Namespace) -> int:
    with args.file.open("rb") as file, _working("Restoring"):
        found = Client.signed_in().upload("restore", file)
    text = "Restored. Students: {students}. Exercises: {exercises}. Events: {events}.".format(**found)
    return output.done(args.json, found, text)


def define_purge(parser: ArgumentParser) -> None:
    parser.add_argument("--yes", action="store_true", help="do not ask")
    parser.add_argument("--transcripts", metavar="EXERCISE", help="remove only these, and keep the grades")
    runs(parser, purge)


def purge(args: Namespace) -> int:
    whole = args.transcripts is None
    if not args.yes:
        what = "every student, event, packet and grade" if whole else f"the transcripts of {args.transcripts}"
        confirm("purge", what)
    if not whole:
        text = "Removed the transcripts of {exercise}. Its ledger and grades are as they were."
        return operate(args, "purge_transcripts", text.format_map, exercise=args.transcripts)
    text = "Removed everything. Students: {students}. Exercises: {exercises}."
    return operate(args, "purge", text.format_map, confirm="purge")

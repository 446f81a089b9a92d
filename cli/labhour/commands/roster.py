import json
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from pathlib import Path

from labhour.client import Client, Json
from labhour.commands import subcommands
from labhour.commands.instructor import add_reason, operate, records_table
from labhour.commands.records import confirm, download_to
from labhour.printing import output
from labhour_console.addresses import is_local
from labhour_core.limits import ROSTER_BYTES

_LOST = "A key is shown only once; `labhour roster reissue --unconnected --slips` replaces unused ones."
_CHANGE = "To read it another way, use --column id=HEADER, --header-row N or --leave-out WHO."


def define_roster(parser: ArgumentParser) -> None:
    add = subcommands(parser)
    importing = add("import", import_file)
    importing.add_argument("file", type=Path, metavar="FILE", help="as your course system exports it")
    importing.add_argument("--preview", action="store_true", help="show how it is read, and change nothing")
    importing.add_argument(
        "--column",
        action="append",
        default=[],
        type=_column,
        metavar="MEANING=HEADER",
        help="the header or number of the column for id, login, email, name, first, last, role or section",
    )
    importing.add_argument("--header-row", type=int, metavar="N", help="0 if the file has no headers")
    importing.add_argument(
        "--leave-out", action="append", default=[], metavar="WHO", help="an id, login, email or name"
    )
    add("list", list_students)
    adding = add("add", add_student)
    adding.add_argument("id", metavar="ID")
    adding.add_argument("name", metavar="NAME")
    adding.add_argument("--email", default="")
    adding.add_argument("--section", default="", metavar="SECTION", help="one that the roster has")
    reissuing = add("reissue", reissue)
    reissuing.set_defaults(misused=reissuing.error)
    reissuing.add_argument("students", nargs="*", metavar="STUDENT")
    reissuing.add_argument("--unconnected", action="store_true", help="all who have never used their key")
    revoking = add("revoke", revoke)
    revoking.add_argument("student", metavar="STUDENT")
    exporting = add("export", export)
    exporting.add_argument("student", metavar="STUDENT")
    exporting.add_argument("file", type=Path, metavar="FILE", help="such as student.zip")
    erasing = add("erase", erase)
    erasing.add_argument("student", metavar="STUDENT")
    erasing.add_argument("--yes", action="store_true", help="do not ask")
    for command in (reissuing, revoking, erasing):
        add_reason(command)
    for command in (importing, adding, reissuing):
        form = command.add_mutually_exclusive_group()
        form.add_argument("--csv", action="store_true", help="print the new keys as CSV, for a mail merge")
        form.add_argument("--slips", action="store_true", help="print a slip to cut out for each new key")
        command.add_argument(
            "--url", help="the console's address as students reach it, for --csv and --slips"
        )


def _column(text: str) -> tuple[str, str]:
    meaning, equals, header = text.partition("=")
    if not equals:
        raise ArgumentTypeError("write it as id=Matrikel, or as id=3 for the third column")
    return meaning, header


def import_file(args: Namespace) -> int:
    """Enrol the students in a roster. Those already enrolled keep their keys."""
    with args.file.open("rb") as file:
        data = file.read(ROSTER_BYTES + 1)
    choices = json.dumps(
        {"columns": dict(args.column), "header_row": args.header_row, "leave_out": args.leave_out}
    )
    preview = Client.signed_in().upload("roster", data, choices=choices, preview="1")
    if args.preview:
        output.done(args.json, preview, _preview_text(preview))
        return output.FAILED if preview["fault"] else output.DONE
    if preview["fault"] and preview["fault"]["code"] == "unknown_layout":
        output.warn(f"labhour: --preview shows how the file is read. {_CHANGE}")
    for note in () if preview["fault"] else _notes(preview):
        output.warn(f"labhour: {note}")
    return _give_keys(args, lambda client: client.upload("roster", data, choices=choices))


def _notes(preview: Json) -> list[str]:
    revoked = [row for row in preview["students"] if row["state"] == "revoked"]
    return [
        *preview["warnings"],
        *("Row {row} gets no key ({why}): {text}".format_map(row) for row in preview["skipped"]),
        *(
            "{name} is revoked; `labhour roster reissue {id}` gives a new key.".format_map(row)
            for row in revoked
        ),
    ]


def _preview_text(preview: Json) -> str:
    columns = [column | {"read as": column["meaning"]} for column in preview["columns"]]
    students = [row | {"sections": ", ".join(row["sections"])} for row in preview["students"]]
    fields = ("row", "id", "name", "email", "sections", "state")
    return "\n\n".join(
        [
            records_table(columns, "number", "header", "read as", "example"),
            preview["fault"]["message"] if preview["fault"] else records_table(students, *fields),
            "\n".join([*_notes(preview), "Nothing was imported: for that, leave out --preview.", _CHANGE]),
        ]
    )


def list_students(args: Namespace) -> int:
    """List the students, and who has connected."""
    fields = ("id", "name", "email", "sections", "connected", "revoked")
    return operate(args, "list_students", lambda rows: records_table(rows, *fields))


def add_student(args: Namespace) -> int:
    """Enrol a late joiner."""
    given = {"id": args.id, "name": args.name, "email": args.email, "section": args.section}
    return _give_keys(args, lambda client: [client.operate("add_student", **given)])


def reissue(args: Namespace) -> int:
    """Give new keys. The old ones stop working, with their sessions and browser logins."""
    if args.unconnected == bool(args.students):
        args.misused("name some students, or give --unconnected")
    if args.unconnected:
        return _give_keys(args, lambda client: client.operate("reissue_unconnected", reason=args.reason))
    return _give_keys(
        args, lambda client: client.operate("reissue", students=args.students, reason=args.reason)
    )


def revoke(args: Namespace) -> int:
    """End a student's key, sessions and browser logins. Their work is kept."""
    return operate(
        args, "revoke", "The key of {name} ({id}) no longer works.".format_map, "student", "reason"
    )


def export(args: Namespace) -> int:
    """Save all that the class holds of one student, as a zip that you can give them."""
    size = download_to(args.file, "student_data", student=args.student)
    text = f"Saved the data of {args.student} to {args.file} ({size} bytes)."
    return output.done(args.json, {"file": str(args.file), "bytes": size}, text)


def erase(args: Namespace) -> int:
    """Remove one student with all their work, events and transcripts, for good."""

    def show(erased: Json) -> str:
        text = f"Erased {erased['student']}. Backups that you made earlier still hold their data."
        table = records_table(erased["kept"], "exercise", "student", "score")
        kept = f"\nThese partners' scores rested on that work, and are now overrides:\n{table}"
        return text + kept * bool(erased["kept"])

    if not args.yes:
        confirm("erase", f"{args.student} and all their work")
    output.warn("Erasing. This copies the ledger, which takes a while in a large class.")
    return operate(args, "erase_student", show, "student", "reason", confirm="erase")


def _address(client: Client) -> str:
    """An instructor's own sign-in is usually to this machine, which is no use on a slip."""
    address: str = client.status()["console_url"] if is_local(client.url) else client.url
    if is_local(address):
        output.warn(f"labhour: {address} works only on this machine. --url gives students another address.")
    return address


def _give_keys(args: Namespace, make: Callable[[Client], list[Json]]) -> int:
    client = Client.signed_in()
    # Asked first, so that nothing can fail between making the keys and printing them.
    url = args.url or (_address(client) if args.csv or args.slips else client.url)
    rows = make(client)
    new = [row for row in rows if row["key"]]
    if rows and not new and (args.csv or args.slips):
        output.warn(f"labhour: no key is new. {_LOST}")
    if args.csv and not args.json:
        # Imported here, since only this option needs the console's package.
        from labhour_console.exports import keys_csv

        return output.print_file(keys_csv(new, url))
    if args.slips:
        slips = [f"{row['name']} ({row['id']})\n\n  labhour login {url} {row['key']}\n" for row in new]
        return output.done(args.json, rows, f"\n{'- ' * 36}\n\n".join(slips))
    shown = [
        row | {"key": row["key"] or ("(revoked)" if row["revoked"] else "(already enrolled)")} for row in rows
    ]
    advice = "They are shown only now, so keep them until they are handed out." if new else _LOST
    note = f"New keys: {len(new)}." + f" {advice}" * bool(rows)
    return output.done(args.json, rows, f"{records_table(shown, 'id', 'name', 'email', 'key')}\n\n{note}")

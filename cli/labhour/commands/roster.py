from argparse import ArgumentParser, Namespace
from pathlib import Path

from labhour import output
from labhour.client import Client, Json
from labhour.commands import subcommands
from labhour.commands.instructor import add_reason, operate, records_table
from labhour_shared.limits import ROSTER_BYTES


def define_roster(parser: ArgumentParser) -> None:
    add = subcommands(parser)
    importing = add("import", import_file)
    importing.add_argument("file", type=Path, metavar="FILE", help="as your course system exports it")
    add("list", list_students)
    adding = add("add", add_student)
    adding.add_argument("id", metavar="ID")
    adding.add_argument("name", metavar="NAME")
    adding.add_argument("--email", default="")
    reissuing = add("reissue", reissue)
    reissuing.set_defaults(misused=reissuing.error)
    reissuing.add_argument("students", nargs="*", metavar="STUDENT")
    reissuing.add_argument("--unconnected", action="store_true", help="all who have never used their key")
    revoking = add("revoke", revoke)
    revoking.add_argument("student", metavar="STUDENT")
    for command in (reissuing, revoking):
        add_reason(command)
    for command in (importing, adding, reissuing):
        form = command.add_mutually_exclusive_group()
        form.add_argument("--csv", action="store_true", help="print the new keys as CSV, for a mail merge")
        form.add_argument("--slips", action="store_true", help="print a slip to cut out for each new key")


def import_file(args: Namespace) -> int:
    """Enrol the students in a roster. Those already enrolled keep their keys."""
    client = Client.signed_in()
    with args.file.open("rb") as file:
        return _print_keys(args, client, client.upload("roster", file.read(ROSTER_BYTES + 1)))


def list_students(args: Namespace) -> int:
    """List the students, and who has connected."""
    fields = ("id", "name", "email", "connected", "revoked")
    return operate(args, "list_students", lambda rows: records_table(rows, *fields))


def add_student(args: Namespace) -> int:
    """Enrol a late joiner."""
    client = Client.signed_in()
    return _print_keys(
        args, client, [client.operate("add_student", id=args.id, name=args.name, email=args.email)]
    )


def reissue(args: Namespace) -> int:
    """Give new keys. The old ones stop working, with their sessions and browser logins."""
    if args.unconnected == bool(args.students):
        args.misused("name some students, or give --unconnected")
    client = Client.signed_in()
    if args.unconnected:
        return _print_keys(args, client, client.operate("reissue_unconnected", reason=args.reason))
    return _print_keys(args, client, client.operate("reissue", students=args.students, reason=args.reason))


def revoke(args: Namespace) -> int:
    """End a student's key, sessions and browser logins. Their work is kept."""
    return operate(
        args, "revoke", "The key of {name} ({id}) no longer works.".format_map, "student", "reason"
    )


def _print_keys(args: Namespace, client: Client, rows: list[Json]) -> int:
    new = [row for row in rows if row["key"]]
    if args.csv and not args.json:
        # Imported here, since only this option needs the console's package.
        from labhour_console.exports import keys_csv

        return output.print_file(keys_csv(new, client.url))
    if args.slips:
        slips = [f"{row['name']} ({row['id']})\n\n  labhour login {client.url} {row['key']}\n" for row in new]
        return output.done(args.json, rows, f"\n{'- ' * 36}\n\n".join(slips))
    shown = [row | {"key": row["key"] or "(already enrolled)"} for row in rows]
    note = f"New keys: {len(new)}. They are shown only now, so keep them until they are handed out."
    return output.done(args.json, rows, f"{records_table(shown, 'id', 'name', 'email', 'key')}\n\n{note}")

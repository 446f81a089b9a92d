from argparse import ArgumentParser, Namespace

from labhour.client import Json
from labhour.commands import subcommands
from labhour.commands.instructor import add_reason, operate, records_table


def define_staff(parser: ArgumentParser) -> None:
    add = subcommands(parser)
    adding = add("add", add_member)
    add("list", list_members)
    setting, revoking = add("set", set_member), add("revoke", revoke)
    for command in (adding, setting, revoking):
        command.add_argument("id", metavar="ID", help="what the ledger calls them, such as their login")
    adding.add_argument("name", metavar="NAME")
    for command in (adding, setting):
        command.add_argument("--role", required=True, choices=("ta", "instructor"), type=str.lower)
        command.add_argument(
            "--section",
            dest="sections",
            action="append",
            default=[],
            metavar="SECTION",
            help="limit a TA to this section; may be repeated (default: all)",
        )
    for command in (setting, revoking):
        add_reason(command)


def add_member(args: Namespace) -> int:
    """Give a TA or an instructor a key of their own."""
    text = "{name} ({id}) has the role {role}. Their key is shown only now:\n\n  {key}"
    return operate(args, "add_staff", text.format_map, "id", "name", "role", "sections")


def list_members(args: Namespace) -> int:
    """List the staff."""
    return operate(args, "list_staff", _table)


def set_member(args: Namespace) -> int:
    """Replace someone's role and sections. They keep their key."""
    return operate(args, "set_staff", lambda row: _table([row]), "id", "role", "sections", "reason")


def revoke(args: Namespace) -> int:
    """End someone's key and browser logins. `add` gives them a new key."""
    return operate(
        args, "revoke_staff", "The key of {name} ({id}) no longer works.".format_map, "id", "reason"
    )


def _table(rows: list[Json]) -> str:
    shown = [row | {"sections": row["sections"] or "all"} for row in rows]
    return records_table(shown, "id", "name", "role", "sections", "revoked")

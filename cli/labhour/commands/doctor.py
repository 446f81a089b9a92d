from argparse import ArgumentParser, Namespace

from labhour.client import Client
from labhour.commands import runs
from labhour.commands.instructor import records_table
from labhour.printing import output


def define_doctor(parser: ArgumentParser) -> None:
    runs(parser, doctor)


def doctor(args: Namespace) -> int:
    found = Client.signed_in().operate("doctor")
    output.done(args.json, found, records_table(found["checks"], "name", "status", "message"))
    return output.DONE if found["ok"] else output.FAILED

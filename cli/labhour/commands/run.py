from argparse import ArgumentParser, Namespace

from labhour.client import Client
from labhour.commands import runs
from labhour.printing import output
from labhour.runs.running import add_run_arguments, read_envelope, run_in_session


def define_run(parser: ArgumentParser) -> None:
    runs(parser, run)
    add_run_arguments(parser)


def run(args: Namespace) -> int:
    envelope = read_envelope(args.envelope)
    session, status = run_in_session(Client.signed_in(), envelope, args.command, stdout_to_stderr=args.json)
    if args.json:
        output.print_json({"session_id": session.session_id, "exit_code": status})
    return status

"""`labhour trace`."""

import json
from argparse import ArgumentParser, Namespace
from contextlib import closing
from pathlib import Path
from typing import Any

from labhour.api import gate_shape
from labhour.client import Client
from labhour.commands import runs
from labhour.printing import output
from labhour.runs.naming import class_session
from labhour.runs.sessions import events_of, lab_of
from labhour_core.errors import Refusal
from labhour_grader.formats import traces


def define_trace(parser: ArgumentParser) -> None:
    parser.add_argument(
        "sessions", metavar="SESSION", nargs="+", help="its id, its start or `last`; two-clock takes several"
    )
    parser.add_argument("--as", dest="form", required=True, choices=["two-clock", "turn", "run"])
    parser.add_argument("--out", metavar="FILE", type=Path, help="write this file in place of stdout")
    runs(parser, trace)


def trace(args: Namespace) -> int:
    if args.form != "two-clock" and len(args.sessions) > 1:
        raise Refusal("one_session_only", f"A {args.form} comes from one session. Name just one.")
    with closing(Client.signed_in()) as client:
        ids = dict.fromkeys(class_session(client, name) for name in args.sessions)
        sessions = [events_of(client, session) for session in ids]
        lab = lab_of(client, sessions[0])
    value: Any
    if args.form == "two-clock":
        value = [line for events in sessions for line in traces.clock_lines(events, lab, gate_shape)]
        text = "\n".join(map(json.dumps, value))
    else:
        value = (traces.turn if args.form == "turn" else traces.run)(sessions[0], lab)
        text = json.dumps(value, indent=2)
    if args.out:
        args.out.parent.mkdir(parents=True, exist_ok=True)
        args.out.write_bytes(f"{text}\n".encode())
    return output.done(args.json, value, f"Wrote {args.out}." if args.out else text)

"""`labhour grades final`."""

import sys
import time
from argparse import Namespace
from contextlib import suppress

from labhour.client import Client, Json
from labhour.commands.instructor import ceiling_text, records_table
from labhour.printing import output
from labhour_core.errors import Refusal, Unchecked

_PROGRESS_SECONDS = 5


def final(args: Namespace) -> int:
    """Run each team's counting upload on the hidden tasks, and wait."""
    client, given = Client.signed_in(), {"exercise": args.exercise, "student": args.student}
    plan = client.operate("plan_final", **given)
    if plan["teams"]:
        baselines = f" Baselines: {plan['baselines']}." * bool(plan["baselines"])
        output.warn(f"labhour: teams to run: {plan['teams']}.{baselines} {ceiling_text(plan)}")
        if not args.yes:
            output.warn("Run them? [y/N]")
            if sys.stdin.readline().strip().lower() not in ("y", "yes"):
                raise Refusal("not_confirmed", "Nothing was run. To run it with no question, add --yes.")
        client.operate("start_final", **given)
        output.warn("labhour: running. It goes on if you stop waiting.")
    run = _finished(client, given)
    output.done(args.json, run, _report(run))
    return output.UNCHECKED if run["erred"] else output.DONE


def _finished(client: Client, given: Json) -> Json:
    """A class that restarts meanwhile is waited for."""
    told, told_at = "", 0.0
    while True:
        text = "the class does not answer. The run goes on when it is back."
        with suppress(Unchecked):
            run: Json = client.operate("final_run", **given)
            if not run["running"]:
                return run
            text = (
                "teams scored: {scored}. Running: {running}, at episode {episodes_run} of {episodes}.".format(
                    **run
                )
            )
            text += f" It waits, since {run['waits']}." if run["waits"] else ""
        if text != told and time.monotonic() > told_at + _PROGRESS_SECONDS:
            told, told_at = text, time.monotonic()
            output.warn(f"labhour: {text}")
        time.sleep(1)


def _report(run: Json) -> str:
    lines = [f"Teams with a final score: {run['scored']}."]
    if run["working"]:
        lines.append(
            f"Teams whose time is not up: {run['working']}. Run this again then, or after `exercise close`."
        )
    if without := run["without_upload"]:
        lines.append(f"No upload counts, so there is no grade, for: {', '.join(without)}.")
    if run["erred"]:
        lines.append("These ended in error, which is no grade. Run this again to take them once more.")
        lines.append(records_table(run["erred"], "student", "submission", "why"))
    if run["held"] and run["scored"]:
        lines.append(f"Only staff see these grades until: labhour grades release {run['exercise']}")
    return "\n".join(lines)

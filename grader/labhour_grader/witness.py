"""Whether the ledger confirms what a packet says happened."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from labhour_core.course.policy import Policy
from labhour_core.errors import Refusal, Unchecked
from labhour_core.inputs.files import read_doc
from labhour_core.labs.catalog import Lab
from labhour_core.labs.packets import Files
from labhour_core.results.events import Event
from labhour_grader.checking.checks import ReadyCheck
from labhour_grader.checking.grading import inputs_in
from labhour_grader.claims import Claim, Claimed


class Evidence(NamedTuple):
    witnessed: bool
    note: str


def witness(lab: Lab, files: Files, events: Sequence[Event]) -> Evidence:
    """`events` are those of the student and any teammates in this exercise, oldest first."""
    matched = 0
    try:
        for claim in _claims(lab, files, Claimed(lab.spec, events)):
            if not claim.recorded:
                return Evidence(False, f"{claim.where}: the ledger has no record of {claim.what}.")
            matched += 1
    except Refusal:  # Its own words could quote a private file.
        return Evidence(False, "The packet cannot be compared with the ledger, since the lab has a mistake.")
    except Unchecked as cause:
        return Evidence(False, f"The packet cannot be compared with the ledger: {cause.message}")
    if not matched:
        return Evidence(False, "The packet makes no claim that the ledger could confirm.")
    return Evidence(True, f"The ledger confirms {matched} of {matched} claims.")


def why_never_witnessed(lab: Lab, policy: Policy) -> str | None:
    """Why every packet of this lab would be `self_reported`, if that is so. Raises `invalid_lab`."""
    spec = lab.spec
    if spec.is_world or spec.sandbox:
        return None
    checks = (ReadyCheck.of(lab, check, f"checks[{index}]") for index, check in enumerate(spec.checks))
    claiming = [ready for ready in checks if ready.makes_claims]
    if not claiming:
        return "none of the lab's checks reads a file that tells of a session or a tool call"
    scripted = [spec.tool(rule.tool) for rule in spec.model.rules if rule.tool]
    for tool in (getattr(ready.options, "tool", None) for ready in claiming):
        if tool and not tool.route and tool not in scripted and policy.live == "off":
            return f"{tool.name} has no route, the scripted model never calls it, and no live model is on"
    return None


def _claims(lab: Lab, files: Files, record: Claimed) -> Iterator[Claim]:
    """Only a check's own files are read, so its negative controls claim nothing."""
    for index, check in enumerate(lab.spec.checks):
        ready = ReadyCheck.of(lab, check, f"checks[{index}]")
        if ready.gate.claims is None or not ready.makes_claims:
            continue
        docs = {}
        for name, (where, data) in inputs_in(lab.spec.packet, check, files).items():
            if data is not None:
                docs[name] = read_doc(data, where, ready.gate.inputs[name])
            elif name not in ready.gate.optional:
                raise Unchecked("file_missing", f"{where} does not exist.", where)
        yield from ready.gate.claims(docs, ready.options, record)

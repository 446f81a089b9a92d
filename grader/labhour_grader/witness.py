"""Whether the ledger confirms what a packet says happened."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from labhour_core.catalog import Lab
from labhour_core.errors import Refusal, Unchecked
from labhour_core.events import Event
from labhour_core.inputs import read_doc
from labhour_core.packets import Files
from labhour_grader.checking.checks import ReadyCheck
from labhour_grader.checking.claims import Claim, Record
from labhour_grader.checking.grading import inputs_in


class Evidence(NamedTuple):
    witnessed: bool
    note: str


def witness(lab: Lab, files: Files, events: Sequence[Event]) -> Evidence:
    """`events` are those of the student and any teammates in this exercise, oldest first."""
    matched = 0
    try:
        for claim in _claims(lab, files, Record(lab.spec, events)):
            if not claim.recorded:
                return Evidence(False, f"{claim.where}: the ledger has no record of {claim.what}.")
            matched += 1
    except (Refusal, Unchecked) as cause:
        return Evidence(False, f"The packet cannot be compared with the ledger: {cause.message}")
    if not matched:
        return Evidence(False, "The packet makes no claim that the ledger could confirm.")
    return Evidence(True, f"The ledger confirms {matched} of {matched} claims.")


def can_be_witnessed(lab: Lab) -> bool:
    """False for a lab in which every packet is `self_reported`. Raises `invalid_lab`."""
    checks = (ReadyCheck.of(lab, check, f"checks[{index}]") for index, check in enumerate(lab.spec.checks))
    return lab.spec.is_world or lab.spec.sandbox is not None or any(ready.makes_claims for ready in checks)


def _claims(lab: Lab, files: Files, record: Record) -> Iterator[Claim]:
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

"""The envelope check. The proxy, the console and `labhour gate envelope` all call this one."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from labhour_core.inputs.jsonio import is_integer
from labhour_core.inputs.text import clip
from labhour_core.results.verdict import Finding, Verdict

LIMITS = ("max_turns", "local_token_budget", "timeout_seconds", "max_in_flight")
FIELDS = ("exercise_id", *LIMITS)
HINTS = {
    "missing:<key>": "Add the field to the file, spelled exactly so. Don't retry the model.",
    "exercise_id_mismatch": "Take today's id from the board or from `labhour status`. An exercise past its "
    "closing time opens no session.",
    "max_turns_outside_class_band": "Fix the file: an integer within the band. Don't retry the model.",
    "local_token_budget_outside_class_band": "Fix the file: an integer within the band. Don't retry the "
    "model.",
    "timeout_seconds_outside_class_band": "Fix the file: an integer within the band. Don't retry the model.",
    "max_in_flight_must_be_one": "Close the other notebooks, and set max_in_flight to the integer 1.",
    "max_in_flight_outside_class_band": "Close the other notebooks, and set max_in_flight within the band.",
}

Bands = Mapping[str, Sequence[int]]
"""For each of LIMITS, the least and the greatest value allowed."""


def check_envelope(envelope: Any, exercise_id: str | None, bands: Bands, where: str = "envelope") -> Verdict:
    """`exercise_id` is the id that the envelope must carry, or None where it names no open exercise."""
    if not isinstance(envelope, dict):
        return Verdict.of([Finding("not_an_object", where, "An envelope is one JSON object.")])

    def shown(key: str) -> str:
        return clip(json.dumps(envelope[key]), 60) if key in envelope else "absent"

    findings = [
        Finding(f"missing:{key}", where, f"{key} is absent.") for key in FIELDS if key not in envelope
    ]
    if exercise_id is None or envelope.get("exercise_id") != exercise_id:
        wanted = "the id of an open exercise" if exercise_id is None else json.dumps(exercise_id)
        message = f"exercise_id is {shown('exercise_id')}; it must be {wanted}."
        findings.append(Finding("exercise_id_mismatch", where, message))
    for key in LIMITS:
        low, high = bands[key]
        if is_integer(envelope.get(key)) and low <= envelope[key] <= high:
            continue
        only_one = key == "max_in_flight" and high == 1
        code = "max_in_flight_must_be_one" if only_one else f"{key}_outside_class_band"
        wanted = f"the integer {low}" if low == high else f"an integer from {low} to {high}"
        findings.append(Finding(code, where, f"{key} is {shown(key)}; it must be {wanted}."))
    return Verdict.of(findings).hinted(HINTS)

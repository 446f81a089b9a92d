"""The gates as functions. Each gives the verdict that its command gives."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from labhour.offline import gating
from labhour.offline.gating import AnyPath
from labhour.offline.today import envelope_bands, read_today
from labhour_core.course.envelope import check_envelope
from labhour_core.errors import Unchecked
from labhour_core.inputs.files import read_doc
from labhour_core.results.verdict import Verdict
from labhour_grader.formats import runs


def _as_file(value: Any, where: str) -> tuple[str, bytes]:
    """Going through JSON text gives a value the same limits as a file."""
    try:
        return where, json.dumps(value).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise Unchecked("invalid_json", f"{where} is not a JSON value: {error}.", where) from None


def _parsed(value: Any, where: str) -> Any:
    return read_doc(_as_file(value, where)[1], where).value


def _or_error(run: Callable[[], Verdict]) -> Verdict:
    try:
        return run()
    except Unchecked as cause:
        return Verdict.unchecked(cause)


def gate_shape(payload: Any, *, lab: str | None = None) -> Verdict:
    """Check a tool's payload against the lab's card."""
    return _or_error(lambda: gating.run_gate("shape", {"payload": _as_file(payload, "payload")}, ".", lab))


def gate_ledger(path: AnyPath, *, lab: str | None = None) -> Verdict:
    """Recompute each line of a two-clock file."""
    return _or_error(lambda: gating.run_gate("ledger", {"ledger": gating.on_disk(path)}, path, lab))


def gate_envelope(envelope: Any, exercise_id: str) -> Verdict:
    """Check an envelope against the bands in ./exercise.json, or else the built-in ones."""
    return _or_error(
        lambda: check_envelope(_parsed(envelope, "envelope"), exercise_id, envelope_bands(read_today(".")))
    )


def gate_receipt(fixture: Any, live: Any, *, lab: str | None = None) -> Verdict:
    """Compare two turns or receipts."""
    turns = {"fixture": fixture, "live": live}
    return _or_error(
        lambda: gating.run_gate("receipt", {side: _as_file(turns[side], side) for side in turns}, ".", lab)
    )


def gate_stable(folder: AnyPath, *, lab: str | None = None) -> Verdict:
    """Compare the two runs in a folder with each other and with their task."""
    return _or_error(lambda: gating.stable_in(folder, lab))


def gate_plate(folder: AnyPath = "run", *, lab: str | None = None) -> Verdict:
    """Check a folder's report.json and diff.patch."""
    return _or_error(lambda: gating.plate_in(folder, lab))


def check(lab: str, path: AnyPath, *, exercise_id: str | None = None) -> Verdict:
    """Grade a whole packet, in a folder or a zip."""
    return _or_error(lambda: gating.check_packet(lab, Path(path), exercise_id)[1].to_verdict())


def fingerprint(run: Any) -> str:
    """The SHA-256 of a run's tool calls. Raises Unchecked if it is not a run."""
    return runs.fingerprint(runs.read_run(_parsed(run, "run"), "run").calls)

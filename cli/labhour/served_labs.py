"""A lab as a class serves it, which may be a later release's class."""

from collections.abc import Mapping
from contextlib import suppress

import tomli_w

from labhour_core.errors import Refusal, Unchecked
from labhour_core.inputs.tables import parse_toml, without_unknown
from labhour_core.inputs.text import decode
from labhour_core.labs.catalog import read_spec
from labhour_core.labs.lab import LabFile


def readable(lab: str, files: Mapping[str, bytes]) -> dict[str, bytes]:
    """With no key in lab.toml that this release does not know. The class checks and applies them."""
    # Any other mistake is reported by whatever loads the lab.
    with suppress(Refusal, Unchecked, KeyError):
        served = parse_toml(decode(files["lab.toml"], "lab.toml"), "invalid_lab", "lab.toml")
        known = without_unknown(LabFile, served)
        spec = read_spec(lab, tomli_w.dumps(known).encode(), lambda: files)
        for check, table in zip(spec.checks, known.get("checks", ()), strict=True):
            from labhour_grader.gates import gate_names, load_gate  # a world has no use for them

            if check.options and check.gate in gate_names():
                table["options"] = without_unknown(
                    load_gate(check.gate).options, check.options, {"lab": spec}
                )
        if known != served:
            return {**files, "lab.toml": tomli_w.dumps(known).encode()}
    return dict(files)

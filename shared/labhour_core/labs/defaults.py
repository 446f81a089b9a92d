"""What a gate takes from the built-in lab that teaches it.

That lab has a `defaults.toml` with a table named for the gate. The lab's rules then serve the gate's command
outside any lab, and the table holds the options that other labs need not repeat. `labhour gate envelope`
imports this, so it does without pathlib and pydantic.
"""

# ruff: noqa: PTH113, PTH118, PTH123, PTH208

import os
from functools import cache
from typing import Any

import labhour_labs


def read_built_in(lab: str, file: str) -> dict[str, Any]:
    import tomllib

    with open(os.path.join(labhour_labs.__path__[0], lab, file), "rb") as stream:
        return tomllib.load(stream)


@cache
def _by_gate() -> dict[str, tuple[str, dict[str, Any]]]:
    root = labhour_labs.__path__[0]
    labs = [lab for lab in os.listdir(root) if os.path.isfile(os.path.join(root, lab, "defaults.toml"))]
    return {gate: (lab, table) for lab in labs for gate, table in read_built_in(lab, "defaults.toml").items()}


def teaching_lab(gate: str) -> str:
    return _by_gate()[gate][0]


def default_options(gate: str) -> dict[str, Any]:
    return _by_gate().get(gate, ("", {}))[1]

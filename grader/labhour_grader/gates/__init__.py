"""The gates, one to a file. Each is a pure function from parsed files to a verdict."""

import pkgutil
from importlib import import_module
from typing import Any

from labhour_core.results.hints import hint_for
from labhour_grader.gate import Gate


def gate_names() -> list[str]:
    return sorted(module.name for module in pkgutil.iter_modules(__path__))


def load_gate(name: str) -> Gate[Any]:
    gate: Gate[Any] = import_module(f"{__name__}.{name}").GATE
    return gate


def usual_hint(code: str) -> str:
    """For a code that is shown without its finding, and so without its gate."""
    hints = (hint_for(code, load_gate(name).hints) for name in gate_names())
    return hint_for(code) or next(filter(None, hints), "")

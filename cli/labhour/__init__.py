"""labhour's public Python names. Each is imported when first used, so that the command starts quickly."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from labhour.api import (
        check,
        fingerprint,
        gate_envelope,
        gate_ledger,
        gate_plate,
        gate_receipt,
        gate_shape,
        gate_stable,
    )
    from labhour.client import Client
    from labhour.episode import Episode
    from labhour_core.errors import Refusal, Unchecked
    from labhour_core.results.verdict import Finding, Verdict
    from labhour_episodes.authoring.world import ToolError, World
    from labhour_ops.rehearsal.scenario import Scenario

__all__ = [
    "Client",
    "Episode",
    "Finding",
    "Refusal",
    "Scenario",
    "ToolError",
    "Unchecked",
    "Verdict",
    "World",
    "check",
    "fingerprint",
    "gate_envelope",
    "gate_ledger",
    "gate_plate",
    "gate_receipt",
    "gate_shape",
    "gate_stable",
]

_HOMES = {
    "Client": "labhour.client",
    "Episode": "labhour.episode",
    "Finding": "labhour_core.results.verdict",
    "Refusal": "labhour_core.errors",
    "Scenario": "labhour_ops.rehearsal.scenario",
    "ToolError": "labhour_episodes.authoring.world",
    "Unchecked": "labhour_core.errors",
    "Verdict": "labhour_core.results.verdict",
    "World": "labhour_episodes.authoring.world",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'labhour' has no attribute {name!r}")
    return getattr(import_module(_HOMES.get(name, "labhour.api")), name)

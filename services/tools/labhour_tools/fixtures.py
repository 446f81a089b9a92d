"""What a lab's frozen tool answers."""

import time
from typing import Any, NamedTuple

from labhour_core.inputs.schemas import schema_faults
from labhour_core.inputs.values import holds
from labhour_core.labs.lab import Tool

FAULTS = ("slow", "500")
_SHOWN_FAULTS = 10


class ToolResult(NamedTuple):
    status: int
    body: Any


def run(tool: Tool, args: Any, fault: str | None) -> ToolResult:
    if fault == "slow":
        time.sleep(tool.slow_ms / 1000)
    if fault == "500":
        return ToolResult(500, {"error": "planted_fault", "message": "Every tool fails under /faults/500/."})
    if not isinstance(args, dict):
        return _invalid("The arguments must be one JSON object.")
    if faults := schema_faults(tool.parameters, args):
        return _invalid(" ".join(fault.message for fault in faults[:_SHOWN_FAULTS]))
    reply = next(reply for reply in tool.replies if holds(args, reply.when))
    return ToolResult(reply.status, reply.body)


def _invalid(message: str) -> ToolResult:
    return ToolResult(400, {"error": "invalid_arguments", "message": message})

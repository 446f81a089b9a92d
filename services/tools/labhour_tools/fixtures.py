"""What a lab's frozen tool answers."""

import time
from typing import Any, NamedTuple

from labhour_core.lab import Tool
from labhour_core.schemas import schema_faults
from labhour_core.values import holds

FAULTS = ("slow", "500")
_SHOWN_FAULTS = 10


class Result(NamedTuple):
    status: int
    body: Any


def run(tool: Tool, args: Any, fault: str | None) -> Result:
    if fault == "slow":
        time.sleep(tool.slow_ms / 1000)
    if fault == "500":
        return Result(500, {"error": "planted_fault", "message": "Every tool fails under /faults/500/."})
    if not isinstance(args, dict):
        return _invalid("The arguments must be one JSON object.")
    if faults := schema_faults(tool.parameters, args):
        return _invalid(" ".join(fault.message for fault in faults[:_SHOWN_FAULTS]))
    reply = next(reply for reply in tool.replies if holds(args, reply.when))
    return Result(reply.status, reply.body)


def _invalid(message: str) -> Result:
    return Result(400, {"error": "invalid_arguments", "message": message})

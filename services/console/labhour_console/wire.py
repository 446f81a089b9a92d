"""An operation's value as JSON."""

import json
from dataclasses import is_dataclass
from typing import Any

from flask import Response
from pydantic import BaseModel

from labhour_core.results.grades import Grade


def reply(value: object, status: int = 200) -> Response:
    """A dataclass is an object of its fields, unless it has a `to_json`. Any other NamedTuple is an array."""
    return Response(to_text(value), status, mimetype="application/json")


def to_text(value: object) -> str:
    return json.dumps(value, default=_plain)


def _plain(value: Any) -> Any:
    if hasattr(value, "to_json"):
        return value.to_json()
    if isinstance(value, BaseModel):
        return value.model_dump()
    if is_dataclass(value):
        # `json` would take a Grade for an array without asking.
        return {name: _plain(one) if isinstance(one, Grade) else one for name, one in vars(value).items()}
    raise TypeError(f"{type(value).__name__} has no JSON form")

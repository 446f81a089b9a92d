"""Reading a request's fields, and refusing the ways around a token cap."""

from collections.abc import Collection
from typing import Any

from labhour_core.errors import Refusal
from labhour_core.inputs.jsonio import is_integer
from labhour_core.inputs.text import clip
from labhour_core.models.conversation.sse import Json

_KINDS = {str: "a string", bool: "true or false", dict: "an object", list: "a list"}

INLINE_ONLY = "Send the content itself, as text or as base64 data."
TEXT_OR_IMAGE = "Send text or an inline image."
OWN_TOOLS_ONLY = "Offer only function tools that your agent runs itself."


def invalid(param: str, wanted: str) -> Refusal:
    return Refusal("invalid_request", f"{param} must be {wanted}.", param=param)


def unsupported(param: str, advice: str = "Leave it out.") -> Refusal:
    param = clip(param, 100)
    return Refusal("unsupported_field", f"The proxy cannot meter {param}. {advice}", param=param)


def optional(holder: Json, field: str, kind: type) -> Any:
    """The field's value, or an empty one of its kind where it is absent or null."""
    value = holder.get(field)
    if value is None:
        return kind()
    if not isinstance(value, kind):
        raise invalid(field, _KINDS[kind])
    return value


def objects(holder: Json, field: str, required: bool = False) -> list[Json]:
    items = holder.get(field)
    if items is None and not required:
        return []
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise invalid(field, "a list of objects")
    if required and not items:
        raise invalid(field, "a list of at least one object")
    return items


def parts(holder: Json, field: str) -> list[Json]:
    """Content as a list of parts, which a plain string is short for."""
    content = holder.get(field)
    return [{"type": "text", "text": content}] if isinstance(content, str) else objects(holder, field)


def positive(body: Json, field: str) -> int | None:
    value = body.get(field)
    if value is not None and not (is_integer(value) and value > 0):
        raise invalid(field, "a positive integer")
    return value


def inline(data: Any, param: str) -> str:
    if not isinstance(data, str) or not data.startswith("data:"):
        raise unsupported(f"{param} by URL or id", INLINE_ONLY)
    return data


def refuse_any(body: Json, fields: Collection[str], advice: str = "Leave it out.") -> None:
    """Frameworks send null, false or an empty list for what they don't use."""
    for field in fields:
        if body.get(field) not in (None, False, []):
            raise unsupported(field, advice)


def dig(value: Any, *path: str) -> Any:
    """What stands at a path of keys, or None where the value has another shape."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text_at(value: Any, *path: str) -> str:
    """Empty unless a string stands there."""
    found = dig(value, *path)
    return found if isinstance(found, str) else ""


def given(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None}

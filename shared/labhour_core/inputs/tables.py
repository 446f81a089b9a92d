"""The base of everything that an instructor writes in TOML, and errors that name the key at fault."""

import re
import tomllib
from collections.abc import Mapping
from copy import deepcopy
from functools import reduce
from operator import getitem
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from labhour_core.errors import Refusal

_USUAL_SLIPS = {
    "```": "It has a Markdown fence; keep only the TOML.",
    "[\xa0\u202f\u200b]": "That is a no-break or invisible space; type a plain one.",
    "[\u2018\u2019\u201c\u201d]": "Only straight quotes make a string.",
}


class Table(BaseModel):
    """A mistyped key is an error, never a silent default."""

    model_config = ConfigDict(extra="forbid", frozen=True)


M = TypeVar("M", bound=BaseModel)


def explain(error: ValidationError, prefix: str = "") -> str:
    """Each mistake as `key.path: what is wrong`."""
    mistakes = []
    for item in error.errors():
        path = prefix + "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in item["loc"])
        why = (
            "unknown key" if item["type"] == "extra_forbidden" else item["msg"].removeprefix("Value error, ")
        )
        mistakes.append(f"{path.lstrip('.')}: {why}" if path else why)
    return "; ".join(mistakes)


def validated(model: type[M], data: Any, code: str, where: str, prefix: str = "") -> M:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise Refusal(code, f"{where}: {explain(error, prefix)}") from None


def without_unknown(model: type[BaseModel], data: Mapping[str, Any], context: Any = None) -> dict[str, Any]:
    """For what a server sent, which may be of a later release. Never for what a person wrote."""
    known: Any = deepcopy(dict(data))
    try:
        model.model_validate(data, context=context)
    except ValidationError as error:
        for *table, key in (item["loc"] for item in error.errors() if item["type"] == "extra_forbidden"):
            del reduce(getitem, table, known)[key]
    return dict(known)


def parse_toml(text: str, code: str, where: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text := re.sub("\r\n?", "\n", text))
    except (ValueError, RecursionError) as error:
        raise Refusal(code, f"{where} is not valid TOML: {error}{_slip(text, str(error))}") from None


def _slip(text: str, error: str) -> str:
    """The cause, where it is one that came with pasting and is hard to see."""
    if place := re.search(r"at line (\d+), column (\d+)", error):
        rest = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :]
        return next((f". {why}" for start, why in _USUAL_SLIPS.items() if re.match(start, rest)), "")
    return ""

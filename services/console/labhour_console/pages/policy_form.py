"""A policy as a form's fields, and back. A field's name is the key's path in TOML."""

import re
from collections.abc import Mapping
from typing import Any

from labhour_console.operations.work.exercises import PolicyKeys
from labhour_core.course.policy import DEFAULT, UNSETTABLE, Policy

_WHOLE = re.compile(r"[0-9]{1,15}|[1-9][0-9]{0,2}([,_ ][0-9]{3}){1,4}")
_FRACTION = re.compile(r"[0-9]{0,9}[.,][0-9]{1,9}")


def policy_from(form: Mapping[str, str]) -> PolicyKeys:
    """The keys that the form has. What is not a value of its kind stays text, for the policy to refuse."""
    return _read(Policy().model_dump() | {"graded_on": None, "release": None}, form, "")


def _read(table: PolicyKeys, form: Mapping[str, str], prefix: str) -> PolicyKeys:
    found: PolicyKeys = {}
    for key, example in table.items():
        name = prefix + key
        if isinstance(example, dict):
            found[key] = _read(example, form, f"{name}.")
        elif isinstance(example, tuple) and f"{name}.least" in form:
            found[key] = [_value(form.get(f"{name}.{end}", "")) for end in ("least", "greatest")]
        elif name in UNSETTABLE and name in form and not form[name].strip():
            found[key] = DEFAULT
        elif name in form:
            found[key] = _value(form[name])
    return found


def _value(text: str) -> Any:
    text = text.strip()
    if _WHOLE.fullmatch(text):
        return int(re.sub(r"\D", "", text))
    if _FRACTION.fullmatch(text):
        return float(text.replace(",", "."))
    return {"true": True, "false": False}.get(text, text)

"""Which session is meant by an id, by the start of one, or by `last`."""

import json
import re
from collections.abc import Mapping
from contextlib import closing

from labhour.client import Client
from labhour.printing import output
from labhour.runs.kept import kept_ages
from labhour_core.errors import Refusal, Unchecked

_LAST = "last"
_WHOLE = re.compile("[0-9a-f]{32}")
_SHOWN_DIGITS = 8


def class_session(client: Client, name: str) -> str:
    return name if _WHOLE.fullmatch(name) else _the_one(name, _in_class(client, name), "in the class")


def offline_session(name: str) -> str:
    return _the_one(name, _kept(name), "that ran offline and is still kept")


def any_session(name: str) -> str:
    """What ran offline needs no class, even for one who is signed in to one."""
    if _WHOLE.fullmatch(name):
        return name
    if not re.fullmatch(f"{_LAST}|[0-9a-f]+", name):
        message = f"{name} is no file, and no session's id. `labhour run` and `labhour eval` print each id."
        raise Refusal("unknown_session", message)
    found = _kept(name)
    if found and len(name) >= _SHOWN_DIGITS:
        return _the_one(name, found, "")
    if (client := Client.if_signed_in()) is None:
        return _the_one(name, found, "on this machine, and you are signed in to no class")
    with closing(client):
        try:
            found |= _in_class(client, name)
        except (Refusal, Unchecked) as cause:
            if not found:
                raise
            output.warn(f"labhour: only offline sessions were looked at. {cause.message}")
    return _the_one(name, found, "in the class or on this machine")


def _in_class(client: Client, name: str) -> dict[str, float]:
    found = json.loads(b"".join(client.download("sessions", named=name)))
    return {one["id"]: one["age_ms"] for one in found}


def _kept(name: str) -> dict[str, float]:
    return {one: age for one, age in kept_ages().items() if name == _LAST or (name and one.startswith(name))}


def _the_one(name: str, ages: Mapping[str, float], where: str) -> str:
    if not ages:
        which = "" if name == _LAST else f"whose id begins with {name} "
        raise Refusal("unknown_session", f"You have no session {which}{where}.")
    if name != _LAST and len(ages) > 1:
        some = " and ".join(sorted(ages)[:2])
        message = f"{name} is ambiguous: more than one session's id begins so, such as {some}. Type more."
        raise Refusal("ambiguous_session", message)
    return min(ages, key=ages.__getitem__)

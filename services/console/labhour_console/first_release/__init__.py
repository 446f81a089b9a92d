"""Answers for the first release's command, which students may keep all term.

It rejects a lab.toml or a policy with any key that it does not know. accepts.json is the JSON Schema of what
it takes, as that release itself wrote it. What it need not know is left out, and for the rest it is told to
upgrade.
"""

import base64
import json
import tomllib
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from itertools import product
from pathlib import Path
from typing import Any

import tomli_w
from flask import Response, request
from jsonschema import Draft202012Validator

from labhour_console.course import current_course
from labhour_console.operations.work.submissions import visible_lab
from labhour_console.wire import reply
from labhour_core.errors import Refusal
from labhour_core.inputs.text import decode
from labhour_core.labs.catalog import Lab

# What only the server acts on, by table. None of it changes what a gate finds on a laptop.
_ONLY_FOR_THE_SERVER = {
    "lab": ("needs",),
    "checks": ("points", "name"),
    "packet": ("compared",),
    "sandbox": ("points", "tolerance", "hidden_tests", "needs"),
}


def adapt(response: Response) -> Response:
    """For `after_request`. Later releases name themselves, and the first let its HTTP library do it."""
    if response.status_code != 200 or not request.user_agent.string.startswith("python-requests/"):
        return response
    if request.endpoint == "api.status":
        status = response.get_json()
        for exercise in status["exercises"]:
            exercise["policy"] = _known_policy(exercise["policy"])
        response.set_data(json.dumps(status))
    elif request.endpoint == "api.lab_files":
        try:
            files = _readable_files(visible_lab(current_course(), (request.view_args or {})["name"]))
        except Refusal as refusal:
            return reply({"error": {"code": refusal.code, "message": refusal.message}}, refusal.status)
        return reply({path: base64.b64encode(data).decode() for path, data in files.items()})
    return response


def _readable_files(lab: Lab) -> dict[str, bytes]:
    """With the labkit.py that today's starter was written for, in place of the command's own."""
    files = lab.public_files()
    kit = {f"starter/{name}": data for name, data in lab.starter_files().items() if name == "labkit.py"}
    return files | kit | {"lab.toml": readable_toml(lab.name, files["lab.toml"])}


@lru_cache(maxsize=32)
def readable_toml(lab: str, data: bytes) -> bytes:
    """Made of the public lab.toml alone, and only by taking keys away. Raises `upgrade_needed`."""
    text = decode(data, "lab.toml")
    spec = tomllib.loads(text)
    if "policy" in spec:
        spec["policy"] = _known_policy(spec["policy"])
    tables = {"lab": [spec], "checks": spec.get("checks", ())}
    tables |= {name: [spec.get(name, {})] for name in ("packet", "sandbox")}
    for kind, keys in _ONLY_FOR_THE_SERVER.items():
        for table, key in product(tables[kind], keys):
            table.pop(key, None)
    if any(_needs_more(spec)):
        message = (
            f"The lab {lab} needs a newer labhour than yours. Install it again as you did at first, adding "
            "--upgrade, then repeat this. Your sign-in and your work stay."
        )
        raise Refusal("upgrade_needed", message, 426)
    return data if spec == tomllib.loads(text) else tomli_w.dumps(spec).encode()


def _needs_more(spec: Mapping[str, Any]) -> Iterator[bool]:
    gates = _accepted()["gates"]
    yield not Draft202012Validator(_accepted()["lab"]).is_valid(spec)
    for check in spec["checks"]:
        yield check["gate"] not in gates
        yield not check.get("options", {}).keys() <= set(gates[check["gate"]])
        yield any(path.startswith("private/") for path in check.get("lab_files", {}).values())


def _known_policy(policy: Mapping[str, Any], table: str = "Policy") -> dict[str, Any]:
    """The server enforces a policy, so a command can do without any part of it."""
    known = _accepted()["lab"]["$defs"][table]["properties"]
    return {
        key: _known_policy(value, known[key]["$ref"].rpartition("/")[2]) if isinstance(value, dict) else value
        for key, value in policy.items()
        if key in known
    }


@cache
def _accepted() -> Any:
    return json.loads(Path(__file__).with_name("accepts.json").read_text())

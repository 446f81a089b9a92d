"""A raw turn, its canonical form under a tool's contract, and its receipt."""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from labhour_core.errors import Unchecked
from labhour_core.inputs.jsonio import canonical, parse
from labhour_core.inputs.schemas import Schema
from labhour_core.inputs.values import differences, shown
from labhour_core.labs.lab import Tool
from labhour_core.results.verdict import Finding

CONTRACT_MISS = "Contract miss"
TYPE_DRIFT = "Type drift"
WRONG_ACTION = "Wrong action"


class RawTurn(NamedTuple):
    tool: Any
    args: Any
    backend: str
    prompt_sha256: str


class Miss(NamedTuple):
    finding: Finding
    kind: str
    """Its class, or empty."""


class Canonical(NamedTuple):
    turn: RawTurn
    args: dict[str, Any]
    """The contract's keys whose values are sound, in the turn's order."""
    misses: list[Miss]
    noisy: bool
    """Whether keys had to be dropped or lower-cased."""
    broken: frozenset[str]
    """The contract's keys that have a miss."""

    def receipt(self) -> str | None:
        """None for a turn that breaks the contract."""
        return None if self.misses else canonical(self.turn._replace(args=self.args)._asdict())


class _Object(dict[str, Any]):
    """Remembers a key that its text gave twice, where a dict keeps only the last."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self.pairs = pairs


def parse_turn(text: str, where: str) -> Any:
    parse(text, where)
    return json.loads(text, object_pairs_hook=_Object)


def prompt_hash(prompt: str) -> str:
    return hashlib.sha256(prompt.encode()).hexdigest()


def same_prompt(one: str, other: str, prompt: str) -> bool:
    """Of two hashes. The lab's prompt is the same with the line's end that a file or `echo` gives it."""
    return one == other or {one, other} <= {prompt_hash(prompt + end) for end in ("", "\n", "\r\n")}


def read_turn(value: Any, where: str, backend: str, prompt_sha256: str) -> RawTurn:
    """A turn or a receipt. `backend` and `prompt_sha256` stand in where it names none."""
    if not isinstance(value, dict) or "tool" not in value:
        raise Unchecked("malformed_turn", f'{where} must be an object with "tool" and "arguments".', where)
    said = {key: value[key] for key in ("backend", "prompt_sha256") if value.get(key) is not None}
    if not all(isinstance(text, str) for text in said.values()):
        raise Unchecked("malformed_turn", f"In {where}, backend and prompt_sha256 must be strings.", where)
    args = value.get("arguments", value.get("args", {}))
    if isinstance(args, str):
        with suppress(Unchecked):  # Text that is not JSON is the model's miss, and is reported as one.
            args = parse_turn(args.strip() or "{}", where)
    return RawTurn(
        value["tool"], args, said.get("backend", backend), said.get("prompt_sha256", prompt_sha256).lower()
    )


def canonicalize(turn: RawTurn, tool: Tool, where: str) -> Canonical:
    def miss(code: str, kind: str, message: str) -> Miss:
        return Miss(Finding(code, where, message), kind)

    contract = Schema(tool.parameters, "lab.toml")
    named = contract.properties()
    parts = {key.lower(): part for key, part in named.items()}
    required = {key.lower() for key in contract.keyword("required", ())}
    if turn.tool not in (tool.name, tool.wire_name):
        message = f"The tool is {shown(turn.tool)}; it must be {tool.name}."
        return Canonical(turn, {}, [miss("wrong_tool", WRONG_ACTION, message)], False, frozenset(parts))
    turn = turn._replace(tool=tool.name)
    if not isinstance(turn.args, dict):
        message = f"arguments is {shown(turn.args)}; it must be an object, or the JSON text of one."
        return Canonical(turn, {}, [miss("arguments_type", TYPE_DRIFT, message)], False, frozenset(parts))

    pairs = turn.args.pairs if isinstance(turn.args, _Object) else list(turn.args.items())
    given: dict[str, list[Any]] = {}
    for key, value in pairs:
        given.setdefault(key.lower(), []).append(value)
    broken = {
        key: list(_breaches(key, given.get(key, []), part, key in required)) for key, part in parts.items()
    }
    sound = {key: values[0] for key, values in given.items() if key in parts and not broken[key]}
    noisy = len(pairs) > len(given) or any(key not in named for key, _ in pairs)
    misses = [miss(*breach) for found in broken.values() for breach in found]
    return Canonical(turn, sound, misses, noisy, frozenset(key for key in broken if broken[key]))


def _breaches(key: str, values: list[Any], part: Schema, required: bool) -> Iterable[tuple[str, str, str]]:
    if not values:
        if required:
            yield f"missing_field:{key}", CONTRACT_MISS, f"{key} is absent."
        return
    twins = [value for value in values if differences(values[0], value)][:1]
    if twins:
        yield "conflicting_keys", CONTRACT_MISS, f"{key} is both {shown(values[0])} and {shown(twins[0])}."
    for value in [values[0], *twins]:
        faults = {fault.kind: fault for fault in part.faults(value)}
        said = f"{key} is {shown(value)}"
        if "type" in faults:
            yield f"{key}_type", TYPE_DRIFT, f"{said}, which is of the wrong JSON type."
        elif "enum" in faults:
            yield f"{key}_enum", CONTRACT_MISS, f"{said}, which is not among the allowed values."
        elif isinstance(value, str) and not value.strip() and part.keyword("minLength"):
            yield f"{key}_empty", CONTRACT_MISS, f"{key} is blank."
        elif faults:
            yield f"schema_invalid:{key}", CONTRACT_MISS, f"{said}; {next(iter(faults.values())).message}"

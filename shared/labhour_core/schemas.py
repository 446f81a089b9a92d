"""JSON Schemas that someone else wrote: nothing is fetched, and every check ends."""

import time
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple
from urllib.parse import unquote

from jsonschema import Draft202012Validator, FormatChecker, SchemaError, ValidationError
from jsonschema.validators import extend

from labhour_core.errors import Unchecked
from labhour_core.jsonio import canonical, compact, parse
from labhour_core.limits import FINDINGS, SCHEMA_NODES, SCHEMA_SECONDS
from labhour_core.patterns import compiled, matches
from labhour_core.text import clip
from labhour_core.values import path_text, shown

Errors = Iterator[ValidationError]
_EXTRA = "is not a key that the schema allows"


class Fault(NamedTuple):
    kind: str
    """`extra` for a key that a closed object lacks, `required`, or the keyword that failed."""
    key: str
    """The extra key, or else the top-level key at fault. Empty for the value as a whole."""
    message: str

    @property
    def code(self) -> str:
        return f"schema_{'extra_key' if self.kind == 'extra' else 'invalid'}:{self.key or '$'}"


def _unusable(where: str, why: str) -> Unchecked:
    return Unchecked("schema_unusable", f"The schema in {where} cannot be used: {why}.", where)


class _Inliner:
    """Writes each `$ref` out in place, so that the validator never meets one."""

    def __init__(self, root: Any, where: str) -> None:
        self.root = root
        self.where = where
        self.nodes = 0
        self.keywords: set[str] = set()

    def inlined(self, node: Any, following: tuple[str, ...] = ()) -> Any:
        self.nodes += 1
        if self.nodes > SCHEMA_NODES:
            raise _unusable(self.where, f"with each $ref written out it has over {SCHEMA_NODES} values")
        if isinstance(node, list):
            return [self.inlined(item, following) for item in node]
        if not isinstance(node, dict):
            return node
        self.keywords |= node.keys()
        if isinstance(node.get("$dynamicRef"), str):
            raise _unusable(self.where, "$dynamicRef is not supported")
        # On seeing $schema, jsonschema would change to a stock validator, without our time limits.
        said = {key: node[key] for key in ("$ref", "$schema", "$id") if isinstance(node.get(key), str)}
        rest = {key: self.inlined(value, following) for key, value in node.items() if key not in said}
        if "$ref" not in said:
            return rest
        if said["$ref"] in following:
            raise _unusable(self.where, f"the $ref {shown(said['$ref'])} is circular")
        target = self.inlined(self.target(said["$ref"]), (*following, said["$ref"]))
        others = rest.get("allOf", [])
        return rest | {"allOf": [target, *others] if isinstance(others, list) else others} if rest else target

    def target(self, ref: str) -> Any:
        if ref != "#" and not ref.startswith("#/"):
            raise _unusable(self.where, f"the $ref {shown(ref)} does not begin with #/, and none is fetched")
        node = self.root
        for step in unquote(ref).split("/")[1:]:
            try:
                node = node[
                    int(step) if isinstance(node, list) else step.replace("~1", "/").replace("~0", "~")
                ]
            except (LookupError, TypeError, ValueError):
                raise _unusable(self.where, f"the $ref {shown(ref)} points to nothing") from None
        return node


@lru_cache(maxsize=32)
def _prepared(text: str, where: str) -> Any:
    inliner = _Inliner(parse(text, where), where)
    try:
        schema = inliner.inlined(inliner.root)
        Draft202012Validator.check_schema(schema, format_checker=FormatChecker(()))
    except SchemaError as error:
        raise _unusable(where, f"{path_text(error.path) or 'its top'}: {clip(error.message, 200)}") from None
    except RecursionError:
        raise _unusable(where, "it nests too deeply") from None
    if {"patternProperties", "unevaluatedProperties"} <= inliner.keywords:
        raise _unusable(where, "patternProperties beside unevaluatedProperties is not supported")
    for _, part in _parts(schema):
        for pattern in [*part.get("patternProperties", ()), part.get("pattern", "")]:
            compiled(pattern, where)
    return schema


def _parts(schema: Any, path: tuple[str, ...] = (), joined: bool = True) -> Iterator[tuple[str, Any]]:
    """The schema and those of the values inside it. `joined` includes the branches of allOf and the like."""
    if not isinstance(schema, dict):
        return
    if joined or not path or path[-1]:
        yield path_text(filter(None, path)), schema
    for key, part in schema.get("properties", {}).items():
        yield from _parts(part, (*path, key), joined)
    for part in [schema.get("items"), *schema.get("prefixItems", ())]:
        yield from _parts(part, (*path, "*"), joined)
    for part in _branches(schema, "allOf", "anyOf", "oneOf"):
        yield from _parts(part, (*path, ""), joined)


def _branches(schema: dict[str, Any], *keywords: str) -> list[Any]:
    return [part for keyword in keywords for part in schema.get(keyword, ())]


def _is_closed(schema: Any, may_be_anything: bool) -> bool:
    """Whether it admits no object with keys that it does not name."""
    if not isinstance(schema, dict):
        return schema is False or may_be_anything
    if "type" in schema and "object" not in schema["type"]:
        return True
    if any(schema.get(keyword) is False for keyword in ("additionalProperties", "unevaluatedProperties")):
        return not schema.get("patternProperties")
    every, some = _branches(schema, "allOf"), _branches(schema, "anyOf", "oneOf")
    may_be_anything = may_be_anything and not {"type", "properties"} & schema.keys()
    if some and all(_is_closed(part, may_be_anything) for part in some):
        return True
    return any(_is_closed(part, may_be_anything) for part in every) if every or some else may_be_anything


class Schema:
    """A Draft 2020-12 schema, with SCHEMA_SECONDS of processor time for all that it checks."""

    def __init__(self, schema: Any, where: str) -> None:
        self.where = where
        self.value = _prepared(compact(schema), where)
        self._deadline = time.thread_time() + SCHEMA_SECONDS
        keywords = Draft202012Validator.VALIDATORS | {
            "pattern": self._pattern,
            "patternProperties": self._pattern_properties,
            "additionalProperties": self._additional_properties,
            "required": _required,
            "uniqueItems": _unique_items,
        }
        timed = {name: self._timed(keyword) for name, keyword in keywords.items()}
        self._validator = extend(Draft202012Validator, timed)(self.value)  # type: ignore[no-untyped-call]

    def faults(self, value: Any) -> list[Fault]:
        try:
            return [_fault(error) for error in islice(self._validator.iter_errors(value), FINDINGS)]
        except (RecursionError, ArithmeticError):
            raise _unusable(self.where, "it nests too deeply, or its numbers are too large") from None

    def open_objects(self) -> list[str]:
        """The paths of the objects that take keys which the schema does not name. The top's is empty."""
        if not isinstance(self.value, dict):
            return [""] if self.value else []
        return [path for path, part in _parts(self.value, joined=False) if not _is_closed(part, bool(path))]

    def _check_time(self) -> None:
        if time.thread_time() > self._deadline:
            raise _unusable(self.where, f"checking against it takes over {SCHEMA_SECONDS} s")

    def _timed(self, keyword: Callable[..., Any]) -> Callable[..., Any]:
        def timed(*args: Any) -> Any:
            self._check_time()
            return keyword(*args)

        return timed

    def _names(self, pattern: str, key: str) -> bool:
        self._check_time()
        return matches(pattern, key, self.where, whole=False)

    def _pattern(self, validator: Any, pattern: str, value: Any, schema: Any) -> Errors:
        if isinstance(value, str) and not matches(pattern, value, self.where):
            yield ValidationError(f"{shown(value)} does not match {pattern}")

    def _pattern_properties(self, validator: Any, parts: Any, value: Any, schema: Any) -> Errors:
        for key in value if isinstance(value, dict) else ():
            for pattern, part in parts.items():
                if self._names(pattern, key):
                    yield from validator.descend(value[key], part, path=key)

    def _additional_properties(self, validator: Any, part: Any, value: Any, schema: Any) -> Errors:
        for key in sorted(value) if isinstance(value, dict) else ():
            patterns = schema.get("patternProperties", ())
            if key in schema.get("properties", ()) or any(self._names(each, key) for each in patterns):
                continue
            if part is False:
                yield ValidationError(_EXTRA, path=[key])
            else:
                yield from validator.descend(value[key], part, path=key)


def schema_faults(schema: Any, value: Any) -> list[Fault]:
    """Check one value against a schema of lab.toml."""
    return Schema(schema, "lab.toml").faults(value)


def _required(validator: Any, keys: list[str], value: Any, schema: Any) -> Errors:
    for key in keys if isinstance(value, dict) else ():
        if key not in value:
            yield ValidationError("is required", path=[key])


def _unique_items(validator: Any, unique: bool, value: Any, schema: Any) -> Errors:
    """The library's compares every pair."""
    if unique and isinstance(value, list) and len(set(map(canonical, value))) < len(value):
        yield ValidationError("has the same item twice")


def _fault(error: ValidationError) -> Fault:
    steps = list(error.absolute_path)
    message = f"{path_text(steps) or 'the value'}: {clip(error.message, 200)}."
    if error.message == _EXTRA:
        return Fault("extra", str(steps[-1]), message)
    return Fault(str(error.validator), str(steps[0]) if steps else "", message)

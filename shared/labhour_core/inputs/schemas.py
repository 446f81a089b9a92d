"""JSON Schemas that someone else wrote: nothing is fetched, and every check ends."""

from collections.abc import Iterator
from copy import copy
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from jsonschema import ValidationError
from referencing import Registry
from referencing.exceptions import InvalidAnchor, NoSuchAnchor, PointerToNowhere, Unresolvable

from labhour_core.inputs.jsonio import compact, parse
from labhour_core.inputs.patterns import compiled, is_anchored
from labhour_core.inputs.schema_keywords import (
    EXTRA,
    Validator,
    branches,
    check_limits,
    deadline,
    keywords_of,
    limited,
    named_draft,
    referred,
    unusable,
    validator_class,
)
from labhour_core.inputs.text import clip
from labhour_core.inputs.values import path_text, shown
from labhour_core.limits import FINDINGS, SCHEMA_NODES

_UNNAMED_DRAFTS = ("2020-12", "07", "04")
"""Frameworks strip $schema. A schema without one is of the first of these in which it is valid."""


class Violation(NamedTuple):
    kind: str
    """`extra` for a key that a closed object lacks, `required`, or the keyword that failed."""
    key: str
    """The extra key, or else the top-level key at fault. Empty for the value as a whole."""
    message: str

    @property
    def code(self) -> str:
        return f"schema_{'extra_key' if self.kind == 'extra' else 'invalid'}:{self.key or '$'}"


class Schema:
    """A schema of the draft that it names, with SCHEMA_SECONDS of processor time for all that it checks."""

    def __init__(self, schema: Any, where: str) -> None:
        self.where = where
        self._validator, self._patterns = _prepared(compact(schema), where)
        self._deadline = deadline()

    def faults(self, value: Any) -> list[Violation]:
        with limited(self.where, self._deadline):
            return [_fault(error) for error in islice(self._validator.iter_errors(value), FINDINGS)]

    def keyword(self, name: str, default: Any = None) -> Any:
        """What it says under a keyword, itself or through its $ref."""
        owner = self._owner(name)
        return default if owner is None else owner.schema[name]

    def properties(self) -> dict[str, "Schema"]:
        owner, parts = self._owner("properties"), {}
        with limited(self.where, self._deadline):
            for key, part in owner.schema["properties"].items() if owner else ():
                parts[key] = copy(self)
                parts[key]._validator = owner.evolve(part)
        return parts

    def open_objects(self) -> list[str]:
        """The paths of the objects that take keys which the schema does not name. The top's is empty."""
        with limited(self.where, self._deadline):
            parts = _values(self._validator, (), set())
            return [path for path, part in parts if not _is_closed(part, bool(path))]

    def loose_patterns(self) -> list[str]:
        """Each `pattern` that a part of a string can satisfy."""
        return [pattern for pattern in self._patterns if not is_anchored(pattern)]

    def _owner(self, name: str) -> Validator:
        with limited(self.where, self._deadline):
            part = self._validator
            while part is not None and name not in keywords_of(part):
                part = next(referred(part, ("$ref",)), None)
            return part


def schema_faults(schema: Any, value: Any) -> list[Violation]:
    """Check one value against a schema of lab.toml."""
    return Schema(schema, "lab.toml").faults(value)


def _fault(error: ValidationError) -> Violation:
    steps = list(error.absolute_path)
    message = f"{path_text(steps) or 'the value'}: {clip(error.message, 200)}."
    if error.message == EXTRA:
        return Violation("extra", str(steps[-1]), message)
    return Violation(str(error.validator), str(steps[0]) if steps else "", message)


@lru_cache(maxsize=128)
def _prepared(text: str, where: str) -> tuple[Validator, tuple[str, ...]]:
    """A validator that will meet no surprise, and the schema's patterns."""
    schema = parse(text, where)
    with limited(where, deadline()):
        if _size(schema) > SCHEMA_NODES:
            raise unusable(f"it has over {SCHEMA_NODES} values")
        named = named_draft(schema)
        draft = _valid_draft(schema, (named,) if named else _UNNAMED_DRAFTS)
        try:
            root = validator_class(draft)(schema, registry=Registry())  # an empty one retrieves nothing
            parts = _all_parts(root)
            settled: set[int] = set()
            for part in parts:
                _refuse_circle(part, (), settled)
        except (PointerToNowhere, NoSuchAnchor, InvalidAnchor) as error:
            raise unusable(
                f"the $ref to {shown(getattr(error, 'anchor', error.ref))} points to nothing"
            ) from None
        except Unresolvable as error:
            raise unusable(
                f"the $ref {shown(error.ref)} is in another document, and none is fetched"
            ) from None
        except (AttributeError, TypeError, ValueError):  # referencing trusts what a pointer passes through
            raise unusable("an $id or a $ref is malformed, or points to nothing") from None
        said = [keywords_of(part) for part in parts]
        patterns = tuple(dict.fromkeys(one["pattern"] for one in said if "pattern" in one))
        for pattern in (*patterns, *(name for one in said for name in one.get("patternProperties", ()))):
            check_limits()
            compiled(pattern, where, True)
    return root, patterns


def _size(value: Any) -> int:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return 1 + sum(map(_size, inner))


def _valid_draft(schema: Any, drafts: tuple[str, ...]) -> str:
    errors = []
    for draft in drafts:
        made = validator_class(draft)
        if (error := next(made(made.META_SCHEMA, registry=Registry()).iter_errors(schema), None)) is None:
            return draft
        errors.append(error)
    raise unusable(f"{path_text(errors[0].path) or 'its top'}: {clip(errors[0].message, 200)}")


def _all_parts(root: Validator) -> list[Validator]:
    """Every schema in it, and every one that a reference leads to."""
    found: dict[int, Validator] = {}
    nested: list[Validator] = [root]
    targets: list[Validator] = []
    while nested or targets:
        checked = bool(nested)
        part = (nested or targets).pop()
        if id(part.schema) in found or isinstance(part.schema, bool):
            continue
        if not checked:  # It stands where the meta-schema did not look.
            _valid_draft(part.schema, (part.DRAFT,))
        found[id(part.schema)] = part
        targets += referred(part)
        dependencies = keywords_of(part).get("dependencies", {}).values()
        for inner in (*part.SPECIFICATION.subresources_of(part.schema), *dependencies):
            if isinstance(inner, dict):
                (targets if "$schema" in inner else nested).append(part.evolve(inner))
    return list(found.values())


def _refuse_circle(part: Validator, trail: tuple[int, ...], settled: set[int]) -> None:
    """A schema may refer to itself for a value's parts, but not for the same value."""
    if id(part.schema) in trail:
        raise unusable("a $ref is circular: it leads back to itself for the same value")
    if id(part.schema) not in settled:
        for inner in (*referred(part, ("$ref",)), *branches(part, "allOf", "anyOf", "oneOf")):
            _refuse_circle(inner, (*trail, id(part.schema)), settled)
        settled.add(id(part.schema))


def _values(part: Validator, path: tuple[str, ...], seen: set[int]) -> Iterator[tuple[str, Validator]]:
    """The schema of the whole, and of each value inside it. An empty step is a branch for the same value."""
    if not path or path[-1]:
        yield path_text(filter(None, path)), part
    if id(part.schema) in seen:
        return
    seen.add(id(part.schema))
    said = keywords_of(part)
    items = said.get("items", [])
    items = [*(items if isinstance(items, list) else [items]), *said.get("prefixItems", ())]
    for step, inner in [*said.get("properties", {}).items(), *(("*", item) for item in items)]:
        yield from _values(part.evolve(inner), (*path, step), seen)
    for branch in (*referred(part), *branches(part, "allOf", "anyOf", "oneOf")):
        yield from _values(branch, (*path, ""), seen)


def _is_closed(part: Validator, may_be_anything: bool) -> bool:
    """Whether it admits no object with keys that it does not name."""
    if not isinstance(part.schema, dict):
        return part.schema is False or may_be_anything
    said = keywords_of(part)
    if "type" in said and "object" not in said["type"]:
        return True
    if any(said.get(keyword) is False for keyword in ("additionalProperties", "unevaluatedProperties")):
        return not said.get("patternProperties")
    every, some = [*referred(part), *branches(part, "allOf")], branches(part, "anyOf", "oneOf")
    may_be_anything = may_be_anything and not {"type", "properties"} & said.keys()
    if some and all(_is_closed(one, may_be_anything) for one in some):
        return True
    return any(_is_closed(one, may_be_anything) for one in every) if every or some else may_be_anything

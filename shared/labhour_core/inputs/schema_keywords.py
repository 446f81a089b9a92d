"""jsonschema's validator for each draft, under a time limit, with JavaScript's numbers and patterns."""

import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from fractions import Fraction
from functools import cache
from typing import Any, NamedTuple

import jsonschema
from jsonschema import ValidationError
from jsonschema.validators import extend
from referencing.jsonschema import lookup_recursive_ref, specification_with

from labhour_core.errors import Unchecked
from labhour_core.inputs.patterns import occurs
from labhour_core.inputs.text import clip
from labhour_core.inputs.values import comparable, is_number, shown
from labhour_core.limits import SCHEMA_SECONDS

Validator = Any
"""A schema or a part of one, with its draft and the base of its references."""
Errors = Iterator[ValidationError]

EXTRA = "is not a key that the schema allows"
REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
_DRAFTS = {
    "2020-12": jsonschema.Draft202012Validator,
    "2019-09": jsonschema.Draft201909Validator,
    "07": jsonschema.Draft7Validator,
    "06": jsonschema.Draft6Validator,
    "04": jsonschema.Draft4Validator,
    "03": jsonschema.Draft3Validator,
}
_SPARE_FRAMES = 100


class _Limit(NamedTuple):
    where: str
    deadline: float


_limit: ContextVar[_Limit] = ContextVar("limit")


def unusable(why: str) -> Unchecked:
    where = _limit.get().where
    return Unchecked("schema_unusable", f"The schema in {where} cannot be used: {why}.", where)


def deadline() -> float:
    return time.thread_time() + SCHEMA_SECONDS


@contextmanager
def limited(where: str, until: float) -> Iterator[None]:
    """Every use of a validator stands in one of these."""
    token = _limit.set(_Limit(where, until))
    try:
        yield
    except (RecursionError, ArithmeticError):
        raise unusable("it nests too deeply, or its numbers are too large") from None
    finally:
        _limit.reset(token)


def check_limits() -> None:
    if time.thread_time() > _limit.get().deadline:
        raise unusable(f"checking against it takes over {SCHEMA_SECONDS} s")
    # Stop short of Python's own limit: met inside referencing's Rust, that is a panic.
    with suppress(ValueError):
        sys._getframe(sys.getrecursionlimit() - _SPARE_FRAMES)
        raise RecursionError


def named_draft(schema: Any) -> str | None:
    """The draft that its $schema names, however loosely."""
    address = schema.get("$schema") if isinstance(schema, dict) else None
    if not isinstance(address, str):
        return None
    if not re.match(r"https?://(www\.)?json-schema\.org/", address):
        raise unusable(f"its $schema, {shown(address)}, is no draft of JSON Schema, and none is fetched")
    return next((draft for draft in _DRAFTS if re.search(rf"draft[-/]{draft}", address)), None)


@cache
def validator_class(draft: str) -> Any:
    stock = _DRAFTS[draft]
    keywords = stock.VALIDATORS | {name: own for name, own in _OWN.items() if name in stock.VALIDATORS}
    # Later drafts split it in two, but their meta-schemas keep it for schemas that still say it.
    keywords.setdefault("dependencies", jsonschema.Draft7Validator.VALIDATORS["dependencies"])
    made = extend(stock, {name: _timed(keyword) for name, keyword in keywords.items()})  # type: ignore[no-untyped-call]
    made.evolve, made.DRAFT = _evolve, draft
    made.SPECIFICATION = specification_with(stock.ID_OF(stock.META_SCHEMA) or "")
    return made


def _evolve(validator: Validator, schema: Any, _resolver: Any = None) -> Validator:
    """On seeing $schema, the library's own would change to a stock validator, which has no limits."""
    if _resolver is None:
        _resolver = validator._resolver
        if isinstance(schema, dict):
            _resolver = _resolver.in_subresource(validator.SPECIFICATION.create_resource(schema))
    return validator_class(named_draft(schema) or validator.DRAFT)(schema, _resolver=_resolver)


def _timed(keyword: Callable[..., Any]) -> Callable[..., Any]:
    def timed(*args: Any) -> Any:
        check_limits()
        return keyword(*args)

    return timed


def keywords_of(validator: Validator) -> dict[str, Any]:
    """Those that count in its draft. Before 2019-09, none counts beside a $ref."""
    if not isinstance(validator.schema, dict):
        return {}
    said = dict(type(validator)._APPLICABLE_VALIDATORS(validator.schema))
    beside = ("then", "else") if "if" in validator.VALIDATORS else ()
    return {name: value for name, value in said.items() if name in validator.VALIDATORS or name in beside}


def referred(validator: Validator, keywords: tuple[str, ...] = REFERENCES) -> Iterator[Validator]:
    """What its references lead to."""
    check_limits()
    for name, address in keywords_of(validator).items():
        if name in keywords:
            resolver = validator._resolver
            found = lookup_recursive_ref(resolver) if name == "$recursiveRef" else resolver.lookup(address)
            yield validator.evolve(found.contents, found.resolver)


def branches(validator: Validator, *keywords: str) -> list[Validator]:
    check_limits()
    said = keywords_of(validator)
    return [validator.evolve(part) for keyword in keywords for part in said.get(keyword, ())]


def _occurs(pattern: str, text: str) -> bool:
    check_limits()
    return occurs(pattern, text, _limit.get().where)


def _is_named(key: str, schema: dict[str, Any]) -> bool:
    patterns = schema.get("patternProperties", ())
    return key in schema.get("properties", ()) or any(_occurs(pattern, key) for pattern in patterns)


def _pattern(validator: Validator, pattern: str, value: Any, schema: Any) -> Errors:
    if isinstance(value, str) and not _occurs(pattern, value):
        yield ValidationError(f"{shown(value)} does not match {pattern}")


def _pattern_properties(validator: Validator, parts: Any, value: Any, schema: Any) -> Errors:
    for key in value if isinstance(value, dict) else ():
        for pattern, part in parts.items():
            if _occurs(pattern, key):
                yield from validator.descend(value[key], part, path=key)


def _additional_properties(validator: Validator, part: Any, value: Any, schema: Any) -> Errors:
    for key in sorted(value) if isinstance(value, dict) else ():
        if _is_named(key, schema):
            continue
        if part is False:
            yield ValidationError(EXTRA, path=[key])
        else:
            yield from validator.descend(value[key], part, path=key)


def _required(validator: Validator, keys: list[str], value: Any, schema: Any) -> Errors:
    for key in keys if isinstance(value, dict) else ():
        if key not in value:
            yield ValidationError("is required", path=[key])


def _unique_items(validator: Validator, unique: bool, value: Any, schema: Any) -> Errors:
    """The library's compares every pair."""
    if unique and isinstance(value, list) and len(set(map(comparable, value))) < len(value):
        yield ValidationError("has the same item twice")


def _multiple_of(validator: Validator, step: float, value: Any, schema: Any) -> Errors:
    """As the decimals were written: in binary, 19.99 is no multiple of 0.01."""
    if is_number(value) and Fraction(repr(value)) % Fraction(repr(step)):
        yield ValidationError(f"{value!r} is not a multiple of {step}")


def _evaluated(validator: Validator, value: Any, top: bool = False) -> set[Any]:
    """The keys or indexes that a schema accounts for. The library's search has no limits."""
    said = keywords_of(validator)
    if isinstance(value, dict):
        every = "additionalProperties" in said or ("unevaluatedProperties" in said and not top)
        found: set[Any] = {key for key in value if every or _is_named(key, said)}
        inner = [
            validator.evolve(part) for key, part in said.get("dependentSchemas", {}).items() if key in value
        ]
    else:
        tupled = isinstance(said.get("items"), list)
        every = "additionalItems" in said if tupled else "items" in said
        every = every or ("unevaluatedItems" in said and not top)
        found = set(range(len(value if every else said["items"] if tupled else said.get("prefixItems", ()))))
        if "contains" in said and validator.DRAFT == "2020-12":
            wanted = validator.evolve(said["contains"])
            found |= {index for index, item in enumerate(value) if wanted.is_valid(item)}
        inner = []
    inner += [*referred(validator), *branches(validator, "allOf")]
    inner += [branch for branch in branches(validator, "anyOf", "oneOf") if branch.is_valid(value)]
    if "if" in said:
        taken = ("if", "then") if validator.evolve(said["if"]).is_valid(value) else ("else",)
        inner += [validator.evolve(said[name]) for name in taken if name in said]
    return found.union(*(_evaluated(part, value) for part in inner))


def _unevaluated(kind: type, noun: str) -> Callable[..., Errors]:
    def keyword(validator: Validator, part: Any, value: Any, schema: Any) -> Errors:
        if isinstance(value, kind):
            seen, rest = _evaluated(validator, value, top=True), validator.evolve(part)
            pairs = value.items() if isinstance(value, dict) else enumerate(value)  # type: ignore[arg-type]
            if left := [key for key, item in pairs if key not in seen and not rest.is_valid(item)]:
                yield ValidationError(f"the schema does not allow the {noun} {clip(str(left)[1:-1], 120)}")

    return keyword


_OWN = {
    "pattern": _pattern,
    "patternProperties": _pattern_properties,
    "additionalProperties": _additional_properties,
    "required": _required,
    "uniqueItems": _unique_items,
    "multipleOf": _multiple_of,
    "divisibleBy": _multiple_of,
    "unevaluatedProperties": _unevaluated(dict, "keys"),
    "unevaluatedItems": _unevaluated(list, "items at"),
}

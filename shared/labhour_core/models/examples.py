"""A value that fits a JSON Schema, made from what the scripted model has to say.

The schema is a student's, and this runs in the proxy. So no pattern is ever matched, nothing is fetched, and
the work is bounded. What cannot be met, such as a pattern, is left for the student's own validator to find.
"""

import math
import re
from collections.abc import Iterator, Mapping, Sized
from typing import Any

from labhour_core.inputs.values import ABSENT, is_number

_MOST_STEPS = 2000
_CHARS_A_STEP = 500
_MOST_DEPTH = 24
_MOST_PADDING = 200
_NUMBER = re.compile(r"(?<![\w.-])-?\d{1,15}(?:\.\d{1,15})?(?!\w)")
_FORMATS = {
    "date": "2000-01-01",
    "date-time": "2000-01-01T00:00:00Z",
    "time": "00:00:00Z",
    "duration": "PT1S",
    "email": "fixture@example.org",
    "hostname": "example.org",
    "uri": "https://example.org/",
    "ipv4": "192.0.2.1",
    "ipv6": "2001:db8::1",
    "uuid": "00000000-0000-4000-8000-000000000000",
}
_KINDS = {dict: "object", list: "array", str: "string", bool: "boolean", int: "integer", float: "number"}

Schema = Mapping[str, Any]


def example(schema: Any, text: str, facts: Mapping[str, Any]) -> Any:
    """A field takes the fact of its name, else its default, else the text or the last number in it."""
    return _Filler(schema, text, facts).fill(schema, ABSENT, 0)


def _part(schema: Schema, key: str, kind: type) -> Any:
    value = schema.get(key)
    return value if isinstance(value, kind) else kind()


def _bound(schema: Schema, key: str, otherwise: float) -> Any:
    value: Any = schema.get(key)
    return value if is_number(value) and abs(value) < 1e18 else otherwise


def _kinds(schema: Schema) -> list[Any]:
    named = schema.get("type")
    if named is None:
        return ["object"] if "properties" in schema else ["array"] if "items" in schema else []
    return named if isinstance(named, list) else [named]


def _takes(schema: Schema, value: Any) -> bool:
    """Whether the value is of the schema's type, and one of its choices."""
    if value is ABSENT:
        return False
    choices = [schema["const"]] if "const" in schema else _part(schema, "enum", list)
    kind, kinds = _KINDS.get(type(value), "null"), _kinds(schema)
    typed = not kinds or kind in kinds or (kind == "integer" and "number" in kinds)
    return typed and (not choices or any(type(one) is type(value) and one == value for one in choices))


class _Filler:
    def __init__(self, root: Any, text: str, facts: Mapping[str, Any]) -> None:
        self._root = root
        self._text = text
        self._facts = {name.casefold(): value for name, value in facts.items()}
        self._steps = _MOST_STEPS

    def fill(self, schema: Any, given: Any, depth: int) -> Any:
        self._steps -= 1
        if self._steps < 0 or depth > _MOST_DEPTH:
            return None
        forms = list(self._forms(schema, 0)) or [{}]
        form = next((one for one in forms if _takes(one, given)), None)
        if form is None:
            # Deep in a recursive model, null is the way out.
            form = min(forms, key=lambda one: (_kinds(one) == ["null"]) == (depth < 3))
            offers = [form.get("default", ABSENT), *_part(form, "examples", list)[:1], self._text]
            offers += [form.get("const", ABSENT), *_part(form, "enum", list)[:1]]
            given = next((one for one in offers if _takes(form, one)), ABSENT)
        self._steps -= len(str(given)) // _CHARS_A_STEP
        if "const" in form or "enum" in form:
            return None if given is ABSENT else given
        kinds = [kind for kind in _kinds(form) if kind != "null"]
        kind = _KINDS.get(type(given), "null") if given is not ABSENT else next(iter(kinds), "null")
        return self._of_kind(kind, form, given, depth)

    def _forms(self, schema: Any, depth: int) -> Iterator[Schema]:
        """Each of a schema's alternatives, with its `$ref` and `allOf` merged in."""
        self._steps -= 1
        if not isinstance(schema, dict) or self._steps < 0 or depth > _MOST_DEPTH:
            return
        self._steps -= sum(len(part) for part in (schema, *schema.values()) if isinstance(part, Sized)) // 100
        own = {key: value for key, value in schema.items() if key not in ("$ref", "allOf", "anyOf", "oneOf")}
        for part in _part(schema, "allOf", list)[:_MOST_PADDING]:
            own = _merged(own, next(self._forms(part, depth + 1), {}))
        branches = _part(schema, "anyOf", list) or _part(schema, "oneOf", list)
        if "$ref" in schema:
            branches = [self._pointed_at(_part(schema, "$ref", str))]
        for branch in branches[:_MOST_PADDING]:
            yield from (_merged(own, form) for form in self._forms(branch, depth + 1))
        if not branches:
            yield own

    def _pointed_at(self, reference: str) -> Any:
        found = self._root
        for step in reference.split("/", _MOST_DEPTH)[1:]:
            found = found.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(found, dict) else None
        return found

    def _of_kind(self, kind: Any, form: Schema, given: Any, depth: int) -> Any:
        if kind == "object":
            return self._object(form, {} if given is ABSENT else given, depth)
        if kind == "array":
            return self._array(form, [] if given is ABSENT else given, depth)
        if kind in ("integer", "number"):
            return self._number(form, given, "number" not in _kinds(form) and kind == "integer")
        if kind == "string":
            text = _FORMATS.get(_part(form, "format", str), given) if given is self._text else given
            least = min(_bound(form, "minLength", 0), _MOST_PADDING)
            return text.ljust(int(least), ".")[: int(_bound(form, "maxLength", len(text) + least))]
        return given is True if kind == "boolean" else None

    def _object(self, form: Schema, given: Mapping[str, Any], depth: int) -> dict[str, Any]:
        fields = _part(form, "properties", dict)
        if not fields and form.get("additionalProperties") is not False and (given or not depth):
            return dict(given or self._facts or {"answer": self._text})
        required = {name for name in _part(form, "required", list) if isinstance(name, str)}
        filled = {}
        for name, field in fields.items():
            value = given.get(name, self._facts.get(name.casefold(), ABSENT))
            wanted = name in required or (not depth and not required) or (value is not ABSENT and depth < 3)
            if wanted and self._steps > 0:
                filled[name] = self.fill(field, value, depth + 1)
        return filled

    def _array(self, form: Schema, given: list[Any], depth: int) -> list[Any]:
        leading = _part(form, "prefixItems", list) or _part(form, "items", list)
        count = max(len(given), len(leading), _bound(form, "minItems", 0))
        items: list[Any] = []
        while len(items) < min(count, _bound(form, "maxItems", count)) and self._steps > 0:
            at = len(items)
            item = leading[at] if at < len(leading) else form.get("items")
            items.append(self.fill(item, given[at] if at < len(given) else ABSENT, depth + 1))
        return items

    def _number(self, form: Schema, given: Any, whole: bool) -> float:
        if given is ABSENT:
            given = float([0, *_NUMBER.findall(self._text[-_MOST_STEPS:])][-1])
        above, below = _bound(form, "exclusiveMinimum", -math.inf), _bound(form, "exclusiveMaximum", math.inf)
        value = min(max(given, _bound(form, "minimum", -math.inf)), _bound(form, "maximum", math.inf))
        step = 1 if whole else min(1, (below - above) / 2)
        value = above + step if value <= above else below - step if value >= below else value
        return math.ceil(value) if whole or value == int(value) else float(value)


def _merged(one: Schema, other: Schema) -> dict[str, Any]:
    merged = {**other, **one}
    for key, kind in (("properties", dict), ("required", list)):
        if key in one and key in other:
            mine, theirs = _part(one, key, kind), _part(other, key, kind)
            merged[key] = theirs | mine if kind is dict else theirs + mine
    return merged

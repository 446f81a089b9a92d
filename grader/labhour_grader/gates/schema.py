"""A JSON file, or each line of a JSON Lines file, fits a JSON Schema."""

from collections.abc import Iterator
from typing import Any, Self

from pydantic import Field, StrictBool, model_validator

from labhour_core.errors import Unchecked
from labhour_core.inputs.files import json_lines, plain_text
from labhour_core.inputs.jsonio import parse
from labhour_core.inputs.schemas import Schema
from labhour_core.inputs.tables import Table
from labhour_core.labs.lab import JsonObject
from labhour_core.results.verdict import Finding, Verdict
from labhour_grader.claims import Claim, Claimed, argument_claims
from labhour_grader.gate import Docs, Gate, NamedTool, Setting


class Options(Table):
    tool: NamedTool | None = None
    json_schema: JsonObject | None = Field(default=None, alias="schema")
    lines: StrictBool = False

    def schemas(self) -> list[Schema]:
        given = [self.tool.parameters if self.tool else None, self.json_schema]
        return [Schema(schema, "lab.toml") for schema in given if schema is not None]

    @model_validator(mode="after")
    def _has_a_usable_schema(self) -> Self:
        try:
            if not self.schemas():
                raise ValueError("needs tool, schema or both")
        except Unchecked as cause:
            raise ValueError(cause.message) from None
        return self


def _values(docs: Docs, options: Options) -> list[tuple[str, Any]]:
    where, text = docs["document"]
    if options.lines:
        return [(f"{where}:{number}", value) for number, value in json_lines(text, where)]
    return [(where, parse(text, where))]


def run(docs: Docs, options: Options, setting: Setting) -> Verdict:
    where, values = docs["document"].where, _values(docs, options)
    if not values:
        return Verdict.of([Finding("no_lines", where, "The file is empty.")])
    schemas = options.schemas()
    return Verdict.of(
        Finding(fault.code, place, fault.message)
        for place, value in values
        for schema in schemas
        for fault in schema.faults(value)
    )


def claims(docs: Docs, options: Options, record: Claimed) -> Iterator[Claim]:
    return argument_claims(_values(docs, options), options.tool, record)


HINTS = {
    "schema_extra_key:<key>": "The schema is closed. Stop the key from being sent; don't add it to the "
    "schema.",
    "schema_invalid:<key>": "Make the value fit the schema. Don't loosen the schema to fit the value.",
    "no_lines": "Write one JSON value on each line.",
}

GATE = Gate(
    run,
    Options,
    {"document": plain_text},
    hints=HINTS,
    claims=claims,
    claims_under=lambda options: options.tool is not None,
)

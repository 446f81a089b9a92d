"""A world's tool: its schema, and the check of a call's arguments."""

import inspect
import re
from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Annotated, Any, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema

from labhour_core.inputs.jsonio import compact
from labhour_core.inputs.schemas import schema_faults
from labhour_core.inputs.tables import explain
from labhour_core.labs.lab import RESERVED_ROUTES, Tool

_SHOWN_FAULTS = 10
_NULL = {"type": "null"}


class BadArguments(Exception):
    """The caller's mistake. The message names the field."""


class _Untitled(GenerateJsonSchema):
    """Titles repeat the names, and cost tokens on every call."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


class WorldTool:
    def __init__(
        self,
        function: Callable[..., Any],
        name: str | None,
        description: str | None,
        parameters: dict[str, Any] | None,
    ) -> None:
        self.function = function
        self.name = function.__name__ if name is None else name
        self._description = description
        self._given = parameters
        self._signature = inspect.signature(function)
        if not re.fullmatch(r"[A-Za-z0-9_-][A-Za-z0-9_.-]{0,63}", self.name) or self.name in RESERVED_ROUTES:
            raise ValueError(
                f"A tool cannot be named {self.name!r}. Use up to 64 letters, digits, _ and -, "
                f"and none of: {', '.join(RESERVED_ROUTES)}."
            )
        first = next(iter(self._signature.parameters.values()), None)
        if first is None or first.kind in (first.KEYWORD_ONLY, first.VAR_KEYWORD):
            raise TypeError(f"A tool is given the state first, as in: def {self.name}(db, ...).")

    def described(self) -> Tool:
        schema_faults(self._parameters, {})  # raises if the schema cannot be used
        description = inspect.getdoc(self.function) if self._description is None else self._description
        return Tool.model_construct(
            name=self.name, description=description or "", route=f"/{self.name}", parameters=self._parameters
        )

    def arguments(self, args: Any) -> dict[str, Any]:
        """What the function is called with. The schema decides, and pydantic then makes the types."""
        if not isinstance(args, dict):
            raise BadArguments("The arguments must be one JSON object.")
        args = self.without_default_nulls(args)
        if faults := schema_faults(self._parameters, args):
            raise BadArguments(" ".join(fault.message for fault in faults[:_SHOWN_FAULTS]))
        if self._given is not None:
            try:
                self._signature.bind(None, **args)
            except TypeError as error:
                raise BadArguments(f"{error}.") from None
            return dict(args)
        try:
            typed = self._model.model_validate_json(compact(args))
        except ValidationError as error:
            raise BadArguments(f"{explain(error)}.") from None
        named = {field.alias or key: getattr(typed, key) for key, field in self._model.model_fields.items()}
        return named | (typed.model_extra or {})

    def without_default_nulls(self, args: Any) -> Any:
        """`memo: str = None` advertises a default that its type refuses. To send it is to leave it out."""
        if self._given is not None:
            return args
        return _without_default_nulls(args, self._parameters, self._parameters.get("$defs", {}))

    @cached_property
    def _parameters(self) -> dict[str, Any]:
        return _schema_of(self._model) if self._given is None else self._given

    @cached_property
    def _model(self) -> type[BaseModel]:
        hints = get_type_hints(self.function, include_extras=True) if inspect.isroutine(self.function) else {}
        _, *parameters = self._signature.parameters.values()
        typed = tuple(each.replace(annotation=hints.get(each.name, Any)) for each in parameters)
        try:
            return _model_of(typed, repr(typed))
        except TypeError:  # a default that cannot be hashed
            return _model_of.__wrapped__(typed, "")


def _without_default_nulls(value: Any, schema: Any, named: dict[str, Any]) -> Any:
    if not (isinstance(value, dict | list) and isinstance(schema, dict)):
        return value
    if forms := [each for each in schema.get("anyOf", ()) if each != _NULL]:
        return _without_default_nulls(value, forms[0], named) if len(forms) == 1 else value
    schema = named.get(schema.get("$ref", "").rpartition("/")[2], schema)
    if isinstance(value, list):
        return [_without_default_nulls(item, schema.get("items"), named) for item in value]
    fields = schema.get("properties", {})
    return {
        key: _without_default_nulls(item, fields.get(key, schema.get("additionalProperties")), named)
        for key, item in value.items()
        if item is not None or not _refuses_its_null_default(fields.get(key, {}))
    }


def _refuses_its_null_default(field: dict[str, Any]) -> bool:
    typed = bool(field.keys() & {"type", "$ref", "anyOf"})
    return typed and field.get("default", ...) is None and _NULL not in field.get("anyOf", ())


@lru_cache(maxsize=256)
def _model_of(parameters: tuple[inspect.Parameter, ...], _spelling: str) -> type[BaseModel]:
    """Kept, since each episode defines its tools anew. `_spelling` tells a default of 1 from one of True."""
    # By alias, since a parameter may have a name that BaseModel uses, such as `copy` or `schema`.
    fields: dict[str, Any] = {
        f"field {index}": (
            Annotated[each.annotation, Field(alias=each.name)],
            ... if each.default is each.empty else each.default,
        )
        for index, each in enumerate(parameters)
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    }
    takes_more = any(each.kind is each.VAR_KEYWORD for each in parameters)
    return create_model(
        "Arguments", __config__=ConfigDict(extra="allow" if takes_more else "forbid"), **fields
    )


@lru_cache(maxsize=256)
def _schema_of(model: type[BaseModel]) -> dict[str, Any]:
    schema = model.model_json_schema(schema_generator=_Untitled)
    return {key: value for key, value in schema.items() if key != "title"}

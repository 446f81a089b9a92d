"""Hidden cases: their file, and whether an answer from the sandbox is the one expected."""

from fractions import Fraction
from typing import Annotated, Any, Self

from pydantic import Field, JsonValue, RootModel, model_validator

from labhour_core.errors import Unchecked
from labhour_core.inputs import jsonio
from labhour_core.inputs.tables import Table, validated
from labhour_core.inputs.text import decode
from labhour_core.labs.lab import Tolerance

DottedName = Annotated[str, Field(pattern=r"^[^\W\d]\w*(\.[^\W\d]\w*)*$")]


class Case(Table):
    module: DottedName
    function: Annotated[str, Field(pattern=r"^[^\W\d]\w*$")]
    args: tuple[JsonValue, ...] = ()
    returns: JsonValue = None
    raises: DottedName | None = None
    tolerance: Tolerance | None = None

    @model_validator(mode="after")
    def _expects_one_thing(self) -> Self:
        if ("returns" in self.model_fields_set) == (self.raises is not None):
            raise ValueError("give either `returns` or `raises`")
        return self

    def question(self) -> dict[str, Any]:
        """All of the case that enters the sandbox."""
        return {"module": self.module, "function": self.function, "args": self.args}

    def is_met_by(self, line: str) -> bool:
        match read_answer(line):
            case {"returns": value}:
                return self.raises is None and same(value, self.returns, self.tolerance or 0)
            case {"raises": [*names]}:
                return self.raises is not None and self.raises in names
        return False


class _Cases(RootModel[Annotated[list[Case], Field(min_length=1)]]):
    pass


def read_cases(data: bytes, where: str) -> list[Case]:
    return validated(_Cases, jsonio.parse(decode(data, where), where), "invalid_lab", where).root


def read_answer(line: str) -> Any:
    """None for a line that is not JSON: patched code can write anything."""
    try:
        return jsonio.parse(line, "an answer")
    except Unchecked:
        return None


def same(value: Any, expected: Any, tolerance: float = 0) -> bool:
    """Equal as JSON: 3.0 is 3, and a boolean is never a number. Numbers may differ by the tolerance."""
    if isinstance(value, list) and isinstance(expected, list):
        pairs = zip(value, expected, strict=False)
        return len(value) == len(expected) and all(same(*pair, tolerance) for pair in pairs)
    if isinstance(value, dict) and isinstance(expected, dict):
        return value.keys() == expected.keys() and all(same(value[k], expected[k], tolerance) for k in value)
    if type(value) in (int, float) and type(expected) in (int, float) and tolerance:
        return abs(Fraction(str(value)) - Fraction(str(expected))) <= Fraction(str(tolerance))
    return isinstance(value, bool) == isinstance(expected, bool) and bool(value == expected)

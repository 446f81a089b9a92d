"""What a gate is. Each module of `labhour_grader.gates` defines one, as `GATE`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Generic, NamedTuple, TypeVar

from pydantic import BeforeValidator, ValidationInfo

from labhour_core.course.policy import Policy
from labhour_core.inputs.files import Doc, Reader
from labhour_core.inputs.tables import Table
from labhour_core.labs.lab import LabFile, Tool
from labhour_core.results.hints import Hints
from labhour_core.results.verdict import Finding, Verdict
from labhour_grader.claims import Claim, Claimed

Docs = Mapping[str, Doc]
"""A gate's inputs by name. An optional one that is absent is left out."""

SHARE = "share"
"""In a verdict's `extra`: how much of its points a check earns though it has findings, from 0 to 1."""

OptionsT = TypeVar("OptionsT", bound=Table)


class Setting(NamedTuple):
    """The lab and the exercise in which a gate runs."""

    lab: LabFile
    exercise_id: str
    policy: Policy


@dataclass(frozen=True)
class Gate(Generic[OptionsT]):
    run: Callable[[Docs, OptionsT, Setting], Verdict]
    """May raise Unchecked."""
    options: type[OptionsT]
    inputs: Mapping[str, Reader]
    optional: tuple[str, ...] = ()
    """The inputs that may be absent."""
    when_missing: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """For an input, the code and the class that take the place of `file_missing`."""
    hints: Hints = field(kw_only=True)
    """For each code that the gate can give, but for those of `labhour_core.results.hints`."""
    claims: Callable[[Docs, OptionsT, Claimed], Iterable[Claim]] | None = field(kw_only=True)
    """What its files say happened, and whether the ledger has it. None where they tell of no run."""
    claims_under: Callable[[OptionsT], bool] = field(default=lambda options: True, kw_only=True)
    """Whether there can be any claims with these options."""
    lab_only: tuple[str, ...] = field(default=(), kw_only=True)
    """The inputs that a student may never supply."""
    quotes_lab: bool = field(default=True, kw_only=True)
    """Whether its messages may show its options or lab files. They are withheld where those are private."""
    rules_from: tuple[str, ...] = field(default=(), kw_only=True)
    """The other gates whose checks hold rules that this gate's command can take."""


class NoOptions(Table):
    pass


def _named_tool(name: Any, info: ValidationInfo) -> Tool:
    lab: LabFile = (info.context or {})["lab"]
    tool = lab.tool(name) if isinstance(name, str) else None
    if tool is None:
        raise ValueError(f"no tool is named {name}")
    return tool


NamedTool = Annotated[Tool, BeforeValidator(_named_tool)]
"""An option that names one of the lab's tools."""


def stem(code: str) -> str:
    """A code without the key or file that follows its colon."""
    return code.partition(":")[0]


def in_order(findings: Iterable[Finding], order: Sequence[str]) -> list[Finding]:
    return sorted(findings, key=lambda finding: order.index(stem(finding.code)))

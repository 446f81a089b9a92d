"""Findings and verdicts. Named tuples keep the import cheap for the commands that students run in loops."""

from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

from labhour_core.errors import Unchecked
from labhour_core.results.hints import Hints, hint_for

Result = Literal["pass", "fail", "error"]


class Finding(NamedTuple):
    code: str
    where: str
    message: str
    hint: str = ""
    """The gate's or the lab's. Empty for a code of `labhour_core.results.hints`."""

    def to_json(self) -> dict[str, str]:
        return self._asdict() | {"hint": self.hint or hint_for(self.code)}

    @classmethod
    def from_json(cls, shown: Mapping[str, str]) -> "Finding":
        return cls(*(shown.get(name, "") for name in cls._fields))


class Verdict(NamedTuple):
    """What a gate finds. What is scored is a `Grade`."""

    verdict: Result
    findings: tuple[Finding, ...] = ()
    classes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    extra: Mapping[str, Any] = MappingProxyType({})
    """Fields that a gate or the server adds to the JSON, such as `changed_lines`."""

    @classmethod
    def of(
        cls,
        findings: Iterable[Finding],
        classes: Iterable[str] = (),
        warnings: Iterable[str] = (),
        **extra: Any,
    ) -> "Verdict":
        """`fail` if there is a finding, else `pass`."""
        found = tuple(findings)
        return cls("fail" if found else "pass", found, _once(classes), _once(warnings), extra)

    @classmethod
    def unchecked(cls, cause: Unchecked, classes: Iterable[str] = ()) -> "Verdict":
        return cls("error", (Finding(cause.code, cause.where, cause.message, cause.hint),), _once(classes))

    def hinted(self, hints: Hints) -> "Verdict":
        """With these hints for the findings that have none yet."""
        findings = (each._replace(hint=each.hint or hint_for(each.code, hints)) for each in self.findings)
        return self._replace(findings=tuple(findings))

    @property
    def reasons(self) -> list[str]:
        return list(_once(finding.code for finding in self.findings))

    def to_json(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "reasons": self.reasons,
            "classes": list(self.classes),
            "warnings": list(self.warnings),
            "findings": [finding.to_json() for finding in self.findings],
            **self.extra,
        }


def _once(items: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(items))

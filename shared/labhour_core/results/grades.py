"""A grade with parts: named checks, a score from 0 to 1, and a verdict."""

from collections.abc import Iterable, Mapping
from math import fsum
from types import MappingProxyType
from typing import Any, NamedTuple

from labhour_core.errors import Unchecked
from labhour_core.results.verdict import Finding, Result, Verdict

_DIGITS = 6
_FINDINGS_SHOWN = 3  # in a check's JSON; the verdict's own `findings` has them all
_NOTHING: Mapping[str, Any] = MappingProxyType({})


class ScoredCheck(NamedTuple):
    name: str
    earned: float
    possible: float
    """0 for a required check: it has no points, and a finding on it makes the whole score 0."""
    findings: tuple[Finding, ...] = ()
    hint: str = ""

    @classmethod
    def required(cls, name: str, findings: Iterable[Finding] = (), hint: str = "") -> "ScoredCheck":
        return cls(name, 0, 0, tuple(findings), hint)

    @classmethod
    def worth(cls, name: str, points: float, findings: Iterable[Finding] = ()) -> "ScoredCheck":
        """All the points, or none if there is a finding."""
        found = tuple(findings)
        return cls(name, 0 if found else points, points, found)

    @property
    def missed(self) -> bool:
        return self.earned < self.possible or bool(self.findings)

    @property
    def vetoes(self) -> bool:
        return self.missed and not self.possible

    def to_json(self) -> dict[str, Any]:
        shown: dict[str, Any] = {"name": self.name, "earned": self.earned, "possible": self.possible}
        if self.findings:
            shown["findings"] = [finding.to_json() for finding in self.findings[:_FINDINGS_SHOWN]]
        if self.missed and self.hint:
            shown["hint"] = self.hint
        return shown

    @classmethod
    def from_json(cls, shown: Mapping[str, Any]) -> "ScoredCheck":
        findings = tuple(Finding(**each) for each in shown.get("findings", ()))
        return cls(shown["name"], shown["earned"], shown["possible"], findings, shown.get("hint", ""))


class Grade(NamedTuple):
    """Of a packet or an episode, which has `checks`, or of an attempt, which has `episodes`."""

    checks: tuple[ScoredCheck, ...] = ()
    episodes: tuple["GradedEpisode", ...] = ()
    error: Finding | None = None
    """Why it could not be scored: a fault of ours, of the lab or of the machine."""
    pass_mark: float = 1
    classes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    extra: Mapping[str, Any] = _NOTHING
    """More fields of its JSON, such as `changed_lines` or `ran_on`."""

    @classmethod
    def unchecked(cls, cause: Unchecked) -> "Grade":
        return cls(error=Finding(cause.code, cause.where, cause.message))

    @property
    def errors(self) -> tuple[Finding, ...]:
        own = (self.error,) if self.error else ()
        return (*own, *(error for episode in self.episodes for error in episode.grade.errors))

    @property
    def score(self) -> float | None:
        """None if it could not be scored. With nothing checked, nothing is earned."""
        if self.errors:
            return None
        if any(check.vetoes for check in self.checks) or not (self.checks or self.episodes):
            return 0.0
        if self.episodes:
            earned, possible = (
                fsum(each.grade.score or 0 for each in self.episodes),
                float(len(self.episodes)),
            )
        else:
            earned, possible = fsum(c.earned for c in self.checks), fsum(c.possible for c in self.checks)
        return round(earned / possible, _DIGITS) if possible else 1.0

    @property
    def verdict(self) -> Result:
        score = self.score
        return "error" if score is None else "pass" if score >= round(self.pass_mark, _DIGITS) else "fail"

    @property
    def findings(self) -> tuple[Finding, ...]:
        """Each once. Where it could not be scored, only the reasons for that."""
        own = [finding for check in self.checks for finding in check.findings]
        below = [finding for episode in self.episodes for finding in episode.grade.findings]
        return tuple(dict.fromkeys(self.errors or [*own, *below]))

    def with_checks(self, *checks: ScoredCheck) -> "Grade":
        return self._replace(checks=(*self.checks, *checks))

    def with_extra(self, **fields: Any) -> "Grade":
        return self._replace(extra={**self.extra, **fields})

    def to_verdict(self) -> Verdict:
        """The public form. Its JSON has `score`, and `episodes` or `checks`."""
        return Verdict(self.verdict, self.findings, self.classes, self.warnings, self._parts())

    def to_json(self) -> dict[str, Any]:
        return self.to_verdict().to_json()

    def _parts(self) -> dict[str, Any]:
        parts: dict[str, Any] = {"score": self.score}
        if self.episodes:
            parts["episodes"] = [episode.to_json() for episode in self.episodes]
        if self.checks or not self.episodes:
            parts["checks"] = [check.to_json() for check in self.checks]
        return parts | dict(self.extra)


class GradedEpisode(NamedTuple):
    task: str
    session: str
    grade: Grade

    def to_json(self) -> dict[str, Any]:
        grade = self.grade
        shown = {"task": self.task, "session": self.session, "verdict": grade.verdict, **grade._parts()}
        return shown | ({"error": grade.error.to_json()} if grade.error else {})

    @classmethod
    def from_json(cls, shown: Mapping[str, Any], pass_mark: float = 1) -> "GradedEpisode":
        own = ("task", "session", "verdict", "score", "checks", "error")
        grade = Grade(
            checks=tuple(map(ScoredCheck.from_json, shown["checks"])),
            error=Finding(**shown["error"]) if "error" in shown else None,
            pass_mark=pass_mark,
            extra={name: value for name, value in shown.items() if name not in own},
        )
        return cls(shown["task"], shown["session"], grade)


def score_of(verdict: Mapping[str, Any]) -> float | None:
    """Of a stored verdict or its summary. One from format 1 has no `score`, and was all or nothing."""
    score: float | None = verdict.get("score", {"pass": 1.0, "fail": 0.0}.get(verdict.get("verdict", "")))
    return score

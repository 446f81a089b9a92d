"""The result of a packet, an episode or an attempt: named checks, a score from 0 to 1, and a verdict."""

from collections.abc import Iterable, Mapping, Sequence
from math import fsum
from typing import Any, Literal, NamedTuple

from labhour_core.inputs.text import clip
from labhour_core.results.statistics import Interval, by_task, interval, interval_around, pass_k
from labhour_core.results.verdict import Finding, Result, Verdict

RanOn = Literal["laptop", "server"]
GradedOn = Literal["live", "scripted"]

_DIGITS = 6
_FINDINGS_SHOWN = 3  # in a check's JSON; the grade's own `findings` has them all
_BRIEF_CODES = 20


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

    @property
    def is_broken_never(self) -> bool:
        return any(finding.code == "never_allowed" for finding in self.findings)

    def to_json(self) -> dict[str, Any]:
        shown: dict[str, Any] = {"name": self.name, "earned": self.earned, "possible": self.possible}
        if self.findings:
            shown["findings"] = [finding.to_json() for finding in self.findings[:_FINDINGS_SHOWN]]
        if self.missed and self.hint:
            shown["hint"] = self.hint
        return shown

    @classmethod
    def from_json(cls, shown: Mapping[str, Any]) -> "ScoredCheck":
        findings = tuple(map(Finding.from_json, shown.get("findings", ())))
        return cls(shown["name"], shown["earned"], shown["possible"], findings, shown.get("hint", ""))


class Figures(NamedTuple):
    """What a leaderboard shows of some episodes."""

    score: float
    low: float
    high: float
    tokens: int
    dollars: float | None
    """Both are for one episode. None is unpriced, which is not free."""

    @classmethod
    def of(cls, grade: "Grade") -> "Figures | None":
        if grade.score is None or grade.interval is None:
            return None
        runs = len(grade.episodes)
        priced = [each.dollars or 0 for each in grade.episodes if each.dollars is not None or not each.tokens]
        tokens = round(sum(each.tokens or 0 for each in grade.episodes) / runs)
        dollars = round(fsum(priced) / runs, 9) if len(priced) == runs else None
        return cls(grade.score, *grade.interval, tokens, dollars)


class HiddenCounts(NamedTuple):
    """All that a student learns of hidden episodes, besides their total."""

    episodes: int
    crashed: int
    out_of_time: int

    @classmethod
    def of(cls, episodes: Iterable["Grade"]) -> "HiddenCounts | None":
        hidden = [each for each in episodes if each.hidden]
        stopped = sum("agent_stopped" in each.reasons for each in hidden)
        return cls(len(hidden), sum(each.crashed for each in hidden), stopped) if hidden else None


class Grade(NamedTuple):
    """Made by `of` or `erred`, or read back. A field that is None is left out of its JSON."""

    verdict: Result
    score: float | None
    """None if it could not be scored."""
    reasons: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    """Each once. Where it could not be scored, only the reasons for that."""
    checks: tuple[ScoredCheck, ...] = ()
    episodes: tuple["Grade", ...] = ()
    classes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    # Of an episode.
    task: str | None = None
    session: str | None = None
    turns: int | None = None
    tokens: int | None = None
    dollars: float | None = None
    """None is unpriced."""
    hidden: bool | None = None
    answer: str | None = None
    """The start of what was taken as the agent's."""
    spent: str | None = None
    """The code of the limit that stopped its model calls."""
    stderr: str | None = None

    # Of several episodes, if all were scored.
    pass_k: tuple[float, ...] | None = None
    """pass^1 comes first."""
    low: float | None = None
    high: float | None = None
    """The ends of the score's 95% interval."""

    # Of what was handed in.
    figures: Figures | None = None
    """Of its public tasks, or of a final run's hidden ones."""
    hidden_tasks: HiddenCounts | None = None
    changed_lines: int | None = None
    ran_on: RanOn | None = None
    graded_on: GradedOn | None = None
    failed_gates: tuple[str, ...] | None = None
    evidence: str | None = None
    evidence_note: str | None = None
    submission: str | None = None
    packet_sha256: str | None = None
    lab_sha256: str | None = None
    late: bool | None = None
    """Told to whoever waits for it, and never stored."""

    @classmethod
    def of(
        cls, checks: Sequence[ScoredCheck] = (), episodes: Sequence["Grade"] = (), pass_mark: float = 1
    ) -> "Grade":
        """Points earned over points possible, or the mean of the episodes. With neither, 0."""
        if errors := [episode.error for episode in episodes if episode.error]:
            return cls.erred(*errors)._replace(episodes=tuple(episodes))
        if episodes:
            earned, possible = fsum(each.score or 0 for each in episodes), float(len(episodes))
        else:
            earned, possible = fsum(c.earned for c in checks), fsum(c.possible for c in checks)
        score = round(earned / possible, _DIGITS) if possible else float(bool(checks))
        score = 0.0 if any(check.vetoes for check in checks) else score
        own = [finding for check in checks for finding in check.findings]
        below = [finding for episode in episodes for finding in episode.findings]
        verdict = _verdict(score, pass_mark)
        grade = cls(verdict, score, *_distinct([*own, *below]), tuple(checks), tuple(episodes))
        if not episodes:
            return grade
        low, high = interval(by_task((each.task, each.score or 0) for each in episodes))
        passes = by_task((each.task, each.verdict == "pass") for each in episodes)
        return grade._replace(pass_k=pass_k(passes), low=low, high=high)

    @classmethod
    def erred(cls, *why: Finding) -> "Grade":
        """A fault of ours, of the lab or of the machine. It has no checks."""
        return cls("error", None, *_distinct(why))

    @property
    def error(self) -> Finding | None:
        return self.findings[0] if self.verdict == "error" and self.findings else None

    @property
    def interval(self) -> Interval | None:
        return None if self.low is None or self.high is None else Interval(self.low, self.high)

    @property
    def crashed(self) -> bool:
        return not {"agent_crashed", "import_missing"}.isdisjoint(self.reasons)

    def without_hidden(self) -> "Grade":
        """Of an attempt that has hidden tasks, for its student. Only what is named here is kept."""
        public = tuple(each for each in self.episodes if not each.hidden)
        own = [finding for each in public for finding in each.findings]
        told = [unexplained(finding) for finding in self.findings] if self.error else own
        kept = {name: getattr(self, name) for name in _NEVER_HIDDEN}
        figures = self.figures if public else None
        return Grade(self.verdict, self.score, *_distinct(told), episodes=public, figures=figures, **kept)

    def with_score(self, score: float, pass_mark: float) -> "Grade":
        """Of episodes whose lab has a score of its own, in place of their mean."""
        if self.error:
            return self
        score = round(score, _DIGITS)
        low, high = interval_around(score, len({each.task for each in self.episodes}))
        return self._replace(verdict=_verdict(score, pass_mark), score=score, low=low, high=high)

    def with_check(self, check: ScoredCheck, pass_mark: float) -> "Grade":
        if self.error:
            return self
        now = Grade.of((*self.checks, check), pass_mark=pass_mark)
        return self._replace(**{name: getattr(now, name) for name in _OF_THE_CHECKS})

    def brief(self) -> "Grade":
        """What the ledger and lists keep of it."""
        kept = {name: getattr(self, name) for name in ("evidence", "packet_sha256", "lab_sha256")}
        reasons = self.without_hidden().reasons if self.hidden_tasks else self.reasons
        codes = tuple(clip(code, 100) for code in reasons[:_BRIEF_CODES])
        return Grade(self.verdict, self.score, codes, failed_gates=self.failed_gates or (), **kept)

    def to_brief_json(self) -> dict[str, Any]:
        shown = self.brief().to_json()
        return {name: shown.get(name) for name in _BRIEF}

    def to_verdict(self) -> Verdict:
        """As the public Python functions give it."""
        return Verdict(self.verdict, self.findings, self.classes, self.warnings, self._parts())

    def to_json(self) -> dict[str, Any]:
        if self.task is None:
            return self.to_verdict().to_json() | {"reasons": list(self.reasons)}
        shown = {"task": self.task, "session": self.session or "", "verdict": self.verdict, **self._parts()}
        shown |= {"warnings": list(self.warnings)} if self.warnings else {}
        return shown | ({"error": self.error.to_json()} if self.error else {})

    def _parts(self) -> dict[str, Any]:
        parts: dict[str, Any] = {"score": self.score}
        if self.episodes:
            parts["episodes"] = [episode.to_json() for episode in self.episodes]
        if self.checks or not self.episodes:
            parts["checks"] = [check.to_json() for check in self.checks]
        given = {name: value for name in _OPTIONAL if (value := getattr(self, name)) is not None}
        given |= {name: given[name]._asdict() for name in _RECORDS if name in given}
        return parts | {name: list(one) if isinstance(one, tuple) else one for name, one in given.items()}

    @classmethod
    def from_json(cls, shown: Mapping[str, Any]) -> "Grade":
        """Of any format. Format 1 has no `score`, since it was all or nothing."""
        checks = tuple(map(ScoredCheck.from_json, shown.get("checks", ())))
        told = [shown["error"]] if "error" in shown else shown.get("findings")
        own = [finding for check in checks for finding in check.findings]
        reasons, findings = _distinct(own if told is None else map(Finding.from_json, told))
        given: dict[str, Any] = {name: shown.get(name) for name in _OPTIONAL}
        given |= {name: tuple(one) for name, one in given.items() if isinstance(one, list)}
        given |= {
            name: kind(*map(given[name].get, kind._fields)) for name, kind in _RECORDS.items() if given[name]
        }
        given["evidence"] = given["ran_on"] or given["evidence"]  # Format 2 called both kinds `witnessed`.
        return cls(
            shown["verdict"],
            shown.get("score", {"pass": 1.0, "fail": 0.0}.get(shown["verdict"])),
            tuple(shown.get("reasons", reasons)),
            findings,
            () if "error" in shown else checks,
            tuple(map(cls.from_json, shown.get("episodes", ()))),
            tuple(shown.get("classes", ())),
            tuple(shown.get("warnings", ())),
            **given,
        )


_OF_THE_CHECKS = Grade._fields[: Grade._fields.index("episodes")]
_OPTIONAL = Grade._fields[Grade._fields.index("task") :]
_BRIEF = ("verdict", "evidence", "packet_sha256", "lab_sha256", "score", "reasons", "failed_gates")
_RECORDS: Mapping[str, Any] = {"figures": Figures, "hidden_tasks": HiddenCounts}
_NEVER_HIDDEN = (
    *("hidden_tasks", "ran_on", "graded_on", "failed_gates", "evidence", "evidence_note"),
    *("submission", "packet_sha256", "lab_sha256"),
)


def unexplained(error: Finding) -> Finding:
    """Its words could name a hidden task."""
    return Finding(error.code, "", "It could not be scored. Staff can see why.")


def _verdict(score: float, pass_mark: float) -> Result:
    return "pass" if score >= round(pass_mark, _DIGITS) else "fail"


def _distinct(findings: Iterable[Finding]) -> tuple[tuple[str, ...], tuple[Finding, ...]]:
    """Their codes, and themselves. One that was read back has its hint written out, and is the same one."""
    once = {finding[:3]: finding for finding in findings}.values()
    return tuple(dict.fromkeys(finding.code for finding in once)), tuple(once)

"""One way through a lab, and the result that it is due. A lab lists its own in `private/rehearsal.py`."""

import runpy
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from labhour_core.errors import Refusal
from labhour_core.labs.catalog import Lab
from labhour_core.results.grades import Grade
from labhour_ops.rehearsal.student import SimulatedStudent

FILE = "private/rehearsal.py"
_CLOSE_ENOUGH = 0.001

Score = float | tuple[float, float]


class Program(NamedTuple):
    """An agent, for a world lab."""

    folder: str | None
    command: Sequence[str] | None
    on_server: bool


class Outcome(NamedTuple):
    verdict: str
    reasons: tuple[str, ...]
    evidence: str
    score: float | None
    missed: frozenset[str]
    """The names of the checks that lost points, in any episode."""

    @classmethod
    def of(cls, verdict: Mapping[str, Any]) -> "Outcome":
        grade = Grade.from_json(verdict)
        missed = frozenset(
            one.name for part in grade.episodes or [grade] for one in part.checks if one.missed
        )
        return cls(grade.verdict, grade.reasons, grade.evidence or "", grade.score, missed)


@dataclass(frozen=True)
class Scenario:
    """`name` follows "a student who", and `work` makes the packet. `reasons=None` allows any."""

    name: str
    work: Callable[[SimulatedStudent], None] = lambda student: None
    reasons: Sequence[str] | None = ()
    witnessed: bool | None = True
    score: Score | None = None
    missed: Sequence[str] = ()
    program: Program | None = None

    @classmethod
    def agent(
        cls,
        name: str,
        folder: str | None = None,
        *,
        score: Score,
        missed: Sequence[str] = (),
        command: Sequence[str] | None = None,
        on_server: bool = False,
    ) -> "Scenario":
        """For a world lab: the lab's `folder`, laid over the starter, makes one attempt."""
        program = Program(folder, command, on_server)
        return cls(name, reasons=None, witnessed=None, score=score, missed=missed, program=program)

    @classmethod
    def offline(cls) -> "Scenario":
        """Hands in the lab's reference, and calls nothing."""
        return cls("works offline", lambda student: student.copy_answers(""), witnessed=False)

    def then_edits(self, file: str, old: str, new: str) -> "Scenario":
        def work(student: SimulatedStudent) -> None:
            self.work(student)
            student.replace(file, old, new)

        return replace(self, work=work)

    def in_class(self, lab: Lab, has_sandbox: bool) -> "Scenario":
        """With what the stack and the lab's policy add to its result."""
        if lab.spec.sandbox and self.witnessed and not has_sandbox:
            return replace(self, reasons=["sandbox_unavailable"], witnessed=False, score=None, missed=())
        unwitnessed = lab.spec.policy.require_witness and self.witnessed is False and not lab.spec.sandbox
        if unwitnessed and self.reasons is not None:
            return replace(self, reasons=[*self.reasons, "not_witnessed"], score=0)
        return self

    def is_met_by(self, got: Outcome) -> bool:
        least, greatest = self._scores
        return (
            (got.verdict == "error") == self._errs
            and (self.reasons is None or tuple(self.reasons) == got.reasons)
            and self.witnessed in (None, got.evidence == "witnessed")
            and least - _CLOSE_ENOUGH <= (got.score or 0) <= greatest + _CLOSE_ENOUGH
            and got.missed >= set(self.missed)
        )

    def due(self) -> str:
        least, greatest = self._scores
        words = []
        if self.reasons is not None:
            words += ["error" if self._errs else "fail" if self.reasons else "pass", *self.reasons]
        if self.score is not None:
            words.append(f"score {least:g}" + f" to {greatest:g}" * (least != greatest))
        words += [f"missing {', '.join(self.missed)}"] if self.missed else []
        words += [] if self.witnessed is None else ["(witnessed)" if self.witnessed else "(self_reported)"]
        return " ".join(words)

    def described(self, got: Outcome) -> str:
        """In the terms of `due`."""
        words = [got.verdict, *got.reasons]
        words += [f"score {got.score:g}"] if self.score is not None and got.score is not None else []
        words += [f"missing {', '.join(sorted(got.missed))}"] if self.program and got.missed else []
        return " ".join([*words, f"({got.evidence})"])

    @property
    def _errs(self) -> bool:
        return "sandbox_unavailable" in (self.reasons or ())

    @property
    def _scores(self) -> tuple[float, float]:
        if isinstance(self.score, int | float):
            return self.score, self.score
        return self.score or (0, 1)


def has_scenarios(lab: Lab) -> bool:
    return (lab.folder / FILE).is_file()


def scenarios_of(lab: Lab) -> list[Scenario]:
    """The careful one first. The file is the instructor's own code, and runs in this process."""
    where = f"{lab.name}/{FILE}"
    if not has_scenarios(lab):
        return _usual(lab)
    try:
        found = runpy.run_path(str(lab.folder / FILE)).get("SCENARIOS")
    except Exception:
        raise Refusal("invalid_lab", f"{where} cannot be run:\n{traceback.format_exc(limit=-3)}") from None
    if not (isinstance(found, list | tuple) and found and all(isinstance(one, Scenario) for one in found)):
        raise Refusal("invalid_lab", f"{where}: SCENARIOS must be a list of at least one Scenario.")
    for one in found:
        if bool(one.program) != lab.spec.is_world:
            message = "Scenario.agent is for a world lab, and a world lab takes no other kind"
            raise Refusal("invalid_lab", f"{where}: {one.name}: {message}.")
        if one.program and one.program.folder and not lab.files(one.program.folder):
            raise Refusal(
                "invalid_lab", f"{where}: {one.name}: the lab has no files in {one.program.folder}."
            )
    return list(found)


def _usual(lab: Lab) -> list[Scenario]:
    if not lab.spec.is_world:
        reference = replace(Scenario.offline(), witnessed=lab.spec.sandbox is not None)
        return [reference, Scenario("hands in the starter", reasons=None, witnessed=None, score=(0, 0.99))]
    starter = Scenario.agent("hands in the starter", score=(0, 1))
    reference_folder = "private/reference"
    has_reference = bool(lab.files(reference_folder))
    return [Scenario.agent("is careful", reference_folder, score=1), starter] if has_reference else [starter]

"""The life of what a student hands in, as a pure function. A packet is an attempt with no runs.

    running ──▶ grading ──▶ graded
       ▲           ▲          │ a regrade
       └───────────┴──────────┘ a rerun, or erred episodes that may be run again

The store commits what `advance` gives, if nobody else has changed the attempt meanwhile.
"""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from labhour_core.limits import ATTEMPT_EPISODE_SECONDS, ATTEMPT_SECONDS, EPISODE_TRIES
from labhour_core.results.grades import Grade, GradedOn, RanOn
from labhour_core.results.verdict import Finding
from labhour_episodes.steps import Culprit

Phase = Literal["running", "grading", "graded"]
Work = Literal["run", "wait", "grade"]
"""What the class must do next: run its agent, wait for its laptop until `finish_by`, or grade it."""
Purpose = Literal["grade", "try", "kept", "final", "baseline"]
"""`try` is practice on the server. `kept` is an upload beyond the limit on attempts, which is not run but can
count in a final run. Staff start the last two, which draw on no allowance."""


@dataclass(frozen=True, repr=False)
class Run:
    """One of an attempt's episodes, over all its tries."""

    task: str
    seed: int
    lab_sha256: str
    state: Literal["due", "running", "scored", "erred"] = "due"
    session: str = ""
    """Of its latest try."""
    tries: int = 0
    blame: Culprit | None = None
    """For its latest try's `error`."""
    hidden: bool = False
    probe: bool = False
    """Practice that is listed last and run first. It is dropped unless the agent crashes in it."""

    def __repr__(self) -> str:
        return f"Run({self.task!r}, {self.state}, {self.blame}, tries={self.tries})"


@dataclass(frozen=True)
class Attempt:
    id: str
    student: str
    exercise: str
    packet_sha256: str = ""
    ran_on: RanOn | None = None
    """None for a packet."""
    phase: Phase = "grading"
    lab_sha256: str = ""
    """The version whose tasks it has."""
    graded_on: GradedOn | None = None
    runs: tuple[Run, ...] = ()
    """In the order of running. Empty until they are drawn."""
    finish_by: int | None = None
    """On a laptop. It is None from when staff allow more until the student takes that up."""
    most_tries: int = EPISODE_TRIES
    hindered: bool = False
    """The stack may be why it was not finished."""
    regrading: bool = False
    """Its next grading scores the recorded episodes again, under the lab as it is then."""
    grade: Grade | None = None
    """The one that stands, in brief."""
    regrade_error: Finding | None = None
    """Why its latest grading gave no score, so that the earlier one stands."""
    purpose: Purpose = "grade"
    probing: bool = False
    """It is to be drawn with a probe."""
    is_rerun: bool = False
    """Staff had it run again, so it draws on no allowance."""
    previewing: bool = False
    """Its next grading becomes `preview`, and changes nothing else."""
    preview: Grade | None = None

    @property
    def is_returned(self) -> bool:
        """Its agent crashed in the probe, so it uses no attempt."""
        return any(run.probe and run.state == "scored" for run in self.runs[-1:])

    @property
    def only_the_total_erred(self) -> bool:
        erred = self.grade is not None and self.grade.score is None
        return erred and bool(self.runs) and all(run.state == "scored" for run in self.runs)

    @property
    def work(self) -> Work | None:
        if self.phase == "running":
            return "run" if self.ran_on == "server" else "wait"
        return "grade" if self.phase == "grading" else None

    @property
    def owes_every_run(self) -> bool:
        """Whether an episode that was not finished is our fault, and not the student's."""
        return self.hindered or self.ran_on == "server"

    @property
    def awaits_edit(self) -> bool:
        """Nobody need ask: the server runs it again when its lab is mended."""
        if (self.ran_on, self.phase) != ("server", "graded") or self.purpose == "try":
            return False
        return self.only_the_total_erred or any(
            (run.state, run.blame) == ("erred", "lab") for run in self.runs
        )

    def is_in_time(self, now: int) -> bool:
        return self.finish_by is None or now <= self.finish_by

    def next_due(self) -> Run | None:
        """The probe comes first, and a run that is to be done again after the others."""
        runs = self.runs if self.phase == "running" else ()
        if runs and runs[-1].probe and runs[-1].state == "due":
            return runs[-1]
        untried = next((run for run in runs if run.state == "due" and not run.tries), None)
        return untried or min(
            (run for run in runs if run.state == "due"), key=lambda run: run.tries, default=None
        )


class Drawn(NamedTuple):
    draws: tuple[tuple[str, int], ...]
    """Tasks and seeds."""
    hidden: frozenset[str] = frozenset()
    probe: tuple[str, int] | None = None


class Began(NamedTuple):
    run: Run
    """As it was when it was found due."""
    session: str


class Scored(NamedTuple):
    """For the first time, or again where that mends an `error`."""

    session: str
    blame: Culprit | None
    crashed: bool = False


class Unpaid(NamedTuple):
    """A cap of the class's cut this episode short. It is due again, and has used no try."""

    session: str


class Hindered(NamedTuple):
    """The class was away."""


class KeptWaiting(NamedTuple):
    """The class told the laptop to wait, which takes none of the time that its episodes need."""


class Ended(NamedTuple):
    """No more episodes will be run, whether or not all were."""


class Resumed(NamedTuple):
    """Its student hands in again or, on the server, its lab was edited."""

    lab_sha256: str


class Allowed(NamedTuple):
    """Staff let what erred or was never begun be run, whatever its tries and its time."""

    lab_sha256: str


class Regrade(NamedTuple):
    """Score it again."""

    preview: bool = False


class Undone(NamedTuple):
    """The grade from before a regrade or a rerun stands again."""

    grade: Grade


class Rerun(NamedTuple):
    """Run its agent again, on new draws."""

    lab_sha256: str
    graded_on: GradedOn


class Graded(NamedTuple):
    grade: Grade


Happening = (
    Drawn
    | Began
    | Scored
    | Unpaid
    | Hindered
    | KeptWaiting
    | Ended
    | Resumed
    | Allowed
    | Regrade
    | Undone
    | Rerun
    | Graded
)


class Advanced(NamedTuple):
    attempt: Attempt
    """Its `work` is what must be done next."""
    grading: Grade | None = None
    """A new grade that stands, for its list of gradings and the ledger."""


def advance(attempt: Attempt, happening: Happening, now: int) -> Advanced:
    """What does not apply to the attempt as it stands changes nothing, so anything may be told twice."""
    phase, on_server = attempt.phase, attempt.ran_on == "server"
    match happening:
        case Drawn(draws, hidden, probe) if phase == "running" and not attempt.runs:
            runs = [Run(task, seed, attempt.lab_sha256, hidden=task in hidden) for task, seed in draws]
            runs += [Run(*probe, attempt.lab_sha256, probe=True)] if probe and attempt.probing else []
            attempt = _timed(replace(attempt, runs=tuple(runs), probing=False), now)
        case Began(due, session) if phase == "running" and due.state == "due" and attempt.is_in_time(now):
            begun = replace(due, state="running", session=session, tries=due.tries + 1, blame=None)
            runs = [begun if run.seed == due.seed and run == due else run for run in attempt.runs]
            attempt = replace(attempt, runs=tuple(runs))
        case Scored(session, blame, crashed) if any(_is_probing(run, session) for run in attempt.runs[-1:]):
            attempt = _probed(attempt, crashed and blame is None)
        case Scored(session, blame):
            attempt = _scored(attempt, session, blame)
        case Unpaid(session) if phase == "running":
            attempt = _unpaid(attempt, session)
        case Hindered() if phase == "running":
            attempt = replace(attempt, hindered=True)
        case KeptWaiting() if phase == "running":
            attempt = _kept_waiting(attempt, now)
        case Ended() if phase == "running":
            attempt = replace(attempt, phase="grading")
        case Resumed(lab_sha256) if phase != "grading" and attempt.is_in_time(now):
            attempt = _resumed(attempt, lab_sha256, now)
        case Allowed(lab_sha256) if phase == "graded" and attempt.ran_on and _was_run(attempt):
            attempt = _allowed(attempt, lab_sha256)
        case Regrade(True) if phase == "graded" and attempt.grade:
            attempt = replace(attempt, phase="grading", regrading=True, previewing=True, preview=None)
        case Regrade(False) if phase == "graded" and attempt.grade:
            attempt = replace(attempt, phase="grading", regrading=True, regrade_error=None)
        case Undone(grade) if phase == "graded":
            return Advanced(replace(attempt, grade=grade.brief(), regrade_error=None), grade)
        case Rerun(lab_sha256, graded_on) if phase == "graded" and on_server and _was_run(attempt):
            fresh = replace(attempt, runs=(), most_tries=EPISODE_TRIES, regrade_error=None, is_rerun=True)
            attempt = replace(fresh, phase="running", lab_sha256=lab_sha256, graded_on=graded_on)
        case Graded(grade) if phase == "grading":
            return _graded(attempt, grade)
    return Advanced(attempt)


def _timed(attempt: Attempt, now: int) -> Attempt:
    if attempt.ran_on != "laptop" or attempt.finish_by is not None:
        return attempt
    due = sum(run.state == "due" for run in attempt.runs)
    return replace(attempt, finish_by=now + (ATTEMPT_SECONDS + ATTEMPT_EPISODE_SECONDS * due) * 1000)


def _kept_waiting(attempt: Attempt, now: int) -> Attempt:
    if attempt.finish_by is not None and attempt.is_in_time(now):
        needed = ATTEMPT_EPISODE_SECONDS * 1000 * sum(run.state == "due" for run in attempt.runs)
        attempt = replace(attempt, finish_by=max(attempt.finish_by, now + needed))
    return replace(attempt, hindered=True)


def _unpaid(attempt: Attempt, session: str) -> Attempt:
    def change(run: Run) -> Run:
        if (run.session, run.state) != (session, "running"):
            return run
        return _again(attempt, replace(run, tries=run.tries - 1, blame="stack"), run.lab_sha256)

    return replace(_each(attempt, change), hindered=True)


def _each(attempt: Attempt, change: Callable[[Run], Run]) -> Attempt:
    return replace(attempt, runs=tuple(map(change, attempt.runs)))


def _was_run(attempt: Attempt) -> bool:
    """To run what used no attempt would give its student one more."""
    return attempt.purpose != "kept" and not attempt.is_returned


def _is_probing(run: Run, session: str) -> bool:
    return run.probe and (run.session, run.state) == (session, "running")


def _probed(attempt: Attempt, crashed: bool) -> Attempt:
    *others, probe = attempt.runs
    if crashed:
        return replace(attempt, runs=(replace(probe, state="scored"),), phase="grading")
    return replace(attempt, runs=tuple(others))


def _scored(attempt: Attempt, session: str, blame: Culprit | None) -> Attempt:
    """The server runs the stack's errors again by itself, and ends the attempt when nothing is left."""
    goes_on = (attempt.ran_on, attempt.phase) == ("server", "running")

    def change(run: Run) -> Run:
        if run.state not in ("running", "erred" if blame is None else ""):
            return run
        run = replace(run, state="erred" if blame else "scored", blame=blame)
        again = goes_on and blame == "stack" and run.tries < attempt.most_tries
        return _again(attempt, run, run.lab_sha256) if again else run

    attempt = replace(
        attempt, runs=tuple([change(run) if run.session == session else run for run in attempt.runs])
    )
    finished = attempt.runs and all(run.state in ("scored", "erred") for run in attempt.runs)
    return replace(attempt, phase="grading") if goes_on and finished else attempt


def _again(attempt: Attempt, run: Run, lab_sha256: str) -> Run:
    """A student has seen the values that ran on their laptop, so they get others. Seeds are never shown."""
    fresh = int.from_bytes(hashlib.sha256(b"%d" % run.seed).digest()[:16], "big")
    seed = fresh if attempt.ran_on == "laptop" else run.seed
    return replace(run, state="due", seed=seed, lab_sha256=lab_sha256)


def _resumed(attempt: Attempt, lab_sha256: str, now: int) -> Attempt:
    """The lab's errors wait for another version of it, so that making a tool raise is no new draw."""

    def change(run: Run) -> Run:
        if run.state != "erred":
            return run
        if run.blame == "lab":
            return run if run.lab_sha256 == lab_sha256 else _again(attempt, run, lab_sha256)
        return _again(attempt, run, run.lab_sha256) if run.tries < attempt.most_tries else run

    if attempt.phase == "running":
        return _each(attempt, change)
    # What was graded as it stood is over, unless staff have allowed more.
    erred = attempt.grade is not None and attempt.grade.score is None
    erred |= attempt.ran_on == "server" and attempt.regrade_error is not None  # in a rerun
    resumed = replace(_each(attempt, change), phase="running")
    if erred and attempt.runs and all(run.state == "scored" for run in attempt.runs):
        return replace(attempt, phase="grading")
    allowed = attempt.ran_on == "laptop" and attempt.finish_by is None
    may_go_on = (erred or allowed) and resumed.next_due() is not None
    return _timed(replace(resumed, regrade_error=None), now) if may_go_on else attempt


def _allowed(attempt: Attempt, lab_sha256: str) -> Attempt:
    def change(run: Run) -> Run:
        version = lab_sha256 if run.blame == "lab" else run.lab_sha256
        return _again(attempt, run, version) if run.state == "erred" else run

    if attempt.runs and all(run.state == "scored" for run in attempt.runs):
        return replace(attempt, phase="grading") if attempt.only_the_total_erred else attempt
    most_tries = max((run.tries for run in attempt.runs), default=0) + EPISODE_TRIES
    allowed = replace(_each(attempt, change), most_tries=most_tries, finish_by=None)
    if attempt.ran_on == "laptop":
        return allowed
    version = attempt.lab_sha256 if attempt.runs else lab_sha256
    return replace(allowed, phase="running", lab_sha256=version, regrade_error=None)


def _graded(attempt: Attempt, grade: Grade) -> Advanced:
    """An `error` never takes the place of a score."""
    done = replace(attempt, phase="graded", regrading=False, previewing=False)
    if attempt.previewing:
        return Advanced(replace(done, preview=Grade.erred(grade.error) if grade.error else grade.brief()))
    if grade.score is None and attempt.grade and attempt.grade.score is not None:
        return Advanced(replace(done, regrade_error=grade.error))
    scored = {episode.session for episode in grade.episodes if episode.session and not episode.error}
    done = _each(done, lambda run: replace(run, state="scored", blame=None) if run.session in scored else run)
    return Advanced(replace(done, grade=grade.brief(), regrade_error=None), grade)

"""Whatever happens to an attempt, and in whatever order."""

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from labhour_core.results.grades import Grade, ScoredCheck
from labhour_core.results.verdict import Finding
from labhour_episodes import attempt as life
from labhour_episodes.gathering import gathered

VERSIONS = st.sampled_from(["first", "second", "third"])
TASKS = ("a", "b", "c")


class Life(RuleBasedStateMachine):
    """The agent earns the same on a task each time that nothing spoils it."""

    @initialize(
        ran_on=st.sampled_from(["laptop", "server"]),
        earns=st.tuples(*[st.sampled_from([0, 0.5, 1])] * 3),
        probe=st.sampled_from([None, "runs", "crashes"]),
    )
    def start(self, ran_on, earns, probe):
        self.attempt = life.Attempt(
            "id",
            "student",
            "ex",
            "",
            ran_on,
            "running",
            "first",
            "scripted",
            probing=bool(probe) and ran_on == "server",
        )
        self.crashes = probe == "crashes"
        self.earns, self.now, self.episodes, self.seeds = dict(zip(TASKS, earns, strict=True)), 0, {}, []
        self.draw()

    def tell(self, happening):
        before, (after, grading) = self.attempt, life.advance(self.attempt, happening, self.now)
        by_staff = isinstance(happening, life.Allowed | life.Rerun)
        if before.grade and before.grade.score is not None:
            assert after.grade.score is not None, "a score is never withdrawn"
        if after.grade != before.grade or grading:
            assert (before.phase, after.phase, after.grade) == ("grading", "graded", grading.brief())
        if before.previewing:
            assert (after.grade, after.regrade_error, grading) == (before.grade, before.regrade_error, None)
        if before.is_returned or after.is_returned:
            assert after.is_returned and self.crashes and after.work != "run"
            assert not any(run.session for run in before.runs if not run.probe), "nothing is run for free"
        if before.finish_by is not None and not by_staff and not isinstance(happening, life.KeptWaiting):
            assert after.finish_by == before.finish_by, "nothing that a student does renews the time"
        for old, new in zip(before.runs, after.runs, strict=False):
            assert old.state != "scored" or new == old, "what was scored is not run again"
            if (old.state, new.state, old.blame) == ("erred", "due", "lab") and not by_staff:
                assert new.lab_sha256 != old.lab_sha256, "the lab's errors wait for an edit"
            if (old.state, new.state) == ("due", "running"):
                assert before.is_in_time(self.now)
        if not isinstance(happening, life.Allowed | life.Resumed):
            assert life.advance(after, happening, self.now) == (after, None), "it may be told twice"
        self.attempt = after

    @rule()
    def draw(self):
        draws = tuple((task, 1000 * len(self.seeds) + n) for n, task in enumerate(TASKS))
        self.tell(life.Drawn(draws, probe=("probe", 999)))

    @rule(minutes=st.sampled_from([1, 1, 1, 40]))
    def time_passes(self, minutes):
        self.now += minutes * 60_000

    @precondition(lambda self: self.attempt.next_due())
    @rule(blame=st.sampled_from([None, None, "stack", "lab", "left", "unpaid"]))
    def run_one(self, blame):
        run, session = self.attempt.next_due(), f"session{len(self.seeds)}"
        self.tell(life.Began(run, session))
        if all(one.session != session for one in self.attempt.runs):
            return
        assert self.attempt.ran_on == "server" or run.seed not in self.seeds, (
            "a laptop never sees values twice"
        )
        self.seeds.append(run.seed)
        if blame == "unpaid":
            self.tell(life.Unpaid(session))
            self.score(run.task, session, "stack")
            assert [(one.state, one.tries) for one in self.attempt.runs if one.task == run.task] == [
                ("due", run.tries)
            ]
        elif blame != "left":
            self.score(run.task, session, blame)

    def score(self, task, session, blame):
        earned = Grade.of([ScoredCheck("check", self.earns.get(task, 0), 1)])
        grade = Grade.erred(Finding(blame, "", "")) if blame else earned
        self.episodes[session] = grade._replace(task=task, session=session)
        self.tell(life.Scored(session, blame, self.crashes))

    @rule(
        happening=st.sampled_from(
            [life.Ended(), life.Hindered(), life.KeptWaiting(), life.Regrade(), life.Regrade(preview=True)]
        )
    )
    def simply(self, happening):
        self.tell(happening)

    @rule(kind=st.sampled_from([life.Resumed, life.Resumed, life.Allowed]), version=VERSIONS)
    def go_on(self, kind, version):
        self.tell(kind(version))

    @rule(version=VERSIONS)
    def rerun(self, version):
        self.tell(life.Rerun(version, "scripted"))

    @precondition(lambda self: self.attempt.work == "grade")
    @rule()
    def grade(self):
        for run in self.attempt.runs:
            if run.state == "running":
                self.score(run.task, run.session, "stack")
        grade, runs = gathered(self.attempt, self.episodes, 1, self.now), self.attempt.runs
        if self.attempt.is_returned:
            assert grade.score == 0
        elif grade.score is not None:
            skipped = [run for run in runs if not run.session]
            assert not (skipped and self.attempt.owes_every_run)
            due = sum(self.earns[run.task] for run in runs if run.session) / len(TASKS)
            assert grade.score == round(due, 6), "our faults neither lower a score nor raise one"
        self.tell(life.Graded(grade))

    @invariant()
    def something_will_happen_unless_it_is_graded(self):
        attempt = self.attempt
        assert (attempt.work is None) == (attempt.phase == "graded")
        assert attempt.work != "wait" or attempt.finish_by is not None
        assert (
            attempt.work != "run"
            or not attempt.runs
            or {"due", "running"} & {run.state for run in attempt.runs}
        )


TestLife = Life.TestCase
TestLife.settings = settings(
    max_examples=300, stateful_step_count=40, derandomize=True, deadline=None, database=None
)

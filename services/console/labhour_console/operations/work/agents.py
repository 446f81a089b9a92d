"""Agents that the server runs: taking them in, and saying how far each has got."""

from collections.abc import Iterable
from dataclasses import dataclass

from labhour_console.course import Course
from labhour_core.course.people import BASELINE_ID
from labhour_core.errors import Refusal
from labhour_core.labs.catalog import Lab
from labhour_core.labs.packets import Files, pack
from labhour_core.results.grades import GradedOn
from labhour_episodes.attempt import Purpose
from labhour_episodes.host.pool import Worlds
from labhour_episodes.host.values import Outline, WorldFault
from labhour_grader.episodes.referee import outline_for, why_wait
from labhour_grader.sandbox import require_among
from labhour_store.work.exercises import Exercise
from labhour_store.work.submissions import Submission


@dataclass(frozen=True)
class Progress:
    done: int
    """Episodes that have a score."""
    episodes: int
    """0 until the first begins."""
    text: str


def start_attempt(
    course: Course, exercise: Exercise, lab: Lab, files: Files, purpose: Purpose = "grade"
) -> str:
    """What could not run is refused, so that it costs no attempt. If they are limited, it has a probe."""
    store, agent = course.store, lab.spec.agent
    if agent is None:
        how = f"labhour eval {exercise.id} --hand-in -- python agent.py"
        raise Refusal("hand_in_required", f"This lab takes no files. Run your agent yourself: {how}")
    for script in agent.scripts:
        if script not in files:
            message = f"Nothing was submitted, since there is no {script}. The server runs: "
            raise Refusal("invalid_packet", message + " ".join(agent.command))
    if purpose == "grade" and exercise.rubric and store.grading.sandbox() == "none":
        return store.attempts.keep(exercise.id, course.principal.id, pack(files))
    require_sandbox(course)
    graded_on = exercise.grades_on(store.room.has_live())
    student = BASELINE_ID if purpose == "baseline" else course.principal.id
    probing = purpose == "grade" and exercise.policy.max_attempts > 0
    return store.attempts.start(
        exercise.id,
        student,
        "server",
        lab.sha256(),
        graded_on,
        packet=pack(files),
        purpose=purpose,
        probing=probing,
    )


def graded_on_again(course: Course, exercise: Exercise, uploads: Iterable[Submission]) -> GradedOn:
    """What met a live model waits for one, if the class has since lost its key."""
    store = course.store
    met = (store.attempts.get(one.id).graded_on == "live" for one in uploads if one.ran_on)
    return exercise.grades_on(store.room.has_live() or any(met))


def outline(course: Course, exercise: Exercise, lab: Lab) -> Outline:
    """Of a world, with the tasks that this exercise has."""
    course.principal.require("staff")
    try:
        with Worlds() as worlds:
            return outline_for(exercise, lab, course.catalog, worlds)
    except WorldFault as fault:
        raise Refusal("invalid_lab", fault.detail) from None


def require_sandbox(course: Course) -> None:
    if course.store.grading.sandbox() == "none":
        message = "This server runs no agents: it has no sandbox, and was not started with --trust-patches."
        raise Refusal("sandbox_unavailable", f"{message} Nothing was run or counted.", 503)


def refuse_missing_packages(course: Course, lab: Lab) -> None:
    grading = course.store.grading
    if lab.spec.all_needs and grading.sandbox() != "none" and (there := grading.packages()) is not None:
        require_among(lab, there)


def progress(course: Course, submission: Submission) -> Progress | None:
    """None unless the server has yet to finish running this agent."""
    store = course.store
    if submission.ran_on != "server" or not submission.pending:
        return None
    attempt = store.attempts.get(submission.id)
    if attempt.phase != "running":
        return None
    done = sum(run.state == "scored" for run in attempt.runs)
    episodes = sum(not run.probe for run in attempt.runs)
    text = f"Episodes run: {done} of {episodes}." if episodes else "Your agent is in line."
    if episodes < len(attempt.runs):
        text = "A first episode checks that your agent runs here. A crash in it uses no attempt."
    if why := why_wait(store, attempt.exercise, attempt.graded_on):
        text += f" It waits, since {why}."
    elif store.grading.sandbox() in ("down", None):
        text += " It waits for the server's sandbox to come back."
    elif any(run.blame == "stack" for run in attempt.runs):
        text += " One that the server's own fault spoiled will be run again."
    return Progress(done, episodes, text)

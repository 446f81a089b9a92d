"""Agents that the server runs: taking them in, and saying how far each has got."""

from dataclasses import dataclass

from labhour_console.course import Course
from labhour_core.errors import Refusal
from labhour_core.labs.catalog import Lab
from labhour_core.labs.packets import Files, pack
from labhour_grader.episodes.referee import why_wait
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


def start_attempt(course: Course, exercise: Exercise, lab: Lab, files: Files) -> str:
    """What could not run is refused, so that it costs no attempt."""
    store, agent = course.store, lab.spec.agent
    if agent is None:
        how = f"labhour eval {exercise.id} --hand-in -- python agent.py"
        raise Refusal("hand_in_required", f"This lab takes no files. Run your agent yourself: {how}")
    for script in agent.scripts:
        if script not in files:
            message = f"Nothing was submitted, since there is no {script}. The server runs: "
            raise Refusal("invalid_packet", message + " ".join(agent.command))
    require_sandbox(course)
    graded_on = exercise.policy.grades_on(store.room.has_live())
    return store.attempts.start(
        exercise.id, course.principal.id, "server", lab.sha256(), graded_on, packet=pack(files)
    )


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
    text = f"Episodes run: {done} of {len(attempt.runs)}." if attempt.runs else "Your agent is in line."
    if why := why_wait(store, attempt.exercise, attempt.graded_on):
        text += f" It waits, since {why}."
    elif store.grading.sandbox() in ("down", None):
        text += " It waits for the server's sandbox to come back."
    elif any(run.blame == "stack" for run in attempt.runs):
        text += " One that the server's own fault spoiled will be run again."
    return Progress(done, len(attempt.runs), text)

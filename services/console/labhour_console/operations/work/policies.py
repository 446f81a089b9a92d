"""Settling an exercise's policy against its lab and its class, and saying what that means for grades."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

from labhour_console.course import Course
from labhour_core.course.policy import DEFAULT, FOLLOWING, Policy, by_path
from labhour_core.course.sizing import Left, Workload, attempts_paid_for, with_defaults
from labhour_core.errors import Refusal, Unchecked
from labhour_core.labs.catalog import Lab
from labhour_core.results.wording import score_text
from labhour_episodes.host.pool import Worlds
from labhour_episodes.proof import plain_loop_score
from labhour_store.records.removal import students_with_work
from labhour_store.work.exercises import Exercise
from labhour_store.work.labs import Labs


class _Survey(NamedTuple):
    public: int
    hidden: int
    plain_loop: float | None


class Features(NamedTuple):
    """Of an exercise's lab. Some keys of a policy mean nothing without them."""

    runs_agents: bool
    has_hidden: bool


@lru_cache(maxsize=64)
def _survey_of(labs: Labs, name: str, sha256: str) -> _Survey:
    lab = labs.version(name, sha256)
    with Worlds() as worlds:
        outline = worlds.outline(lab)
    return _Survey(len(outline.tasks), len(outline.hidden), plain_loop_score(lab))


def _survey(course: Course, lab: Lab) -> _Survey:
    return _survey_of(course.catalog, lab.name, lab.sha256())


def _world(course: Course, exercise: Exercise) -> Lab | None:
    """An exercise outlives its lab's folder, so a lab that cannot be read is no error here."""
    with suppress(Refusal):
        lab = course.catalog.get(exercise.lab)
        return lab if lab.is_world else None
    return None


def _workload(course: Course, lab: Lab, policy: Policy) -> Workload:
    tasks, envelope = _survey(course, lab), lab.spec.envelope.under("", policy)
    graded = (tasks.public + tasks.hidden * (not policy.final)) * policy.repeats
    return Workload(tasks.public, graded, envelope["max_turns"], envelope["local_token_budget"])


def _has_live(course: Course) -> bool:
    return any(model.kind == "chat" for model in course.settings.offer.models)


def _runs_agents(course: Course, lab: Lab) -> bool:
    """While no grader speaks, a sandbox that once answered is taken to be there."""
    grading = course.store.grading
    sandbox = grading.sandbox()
    return lab.spec.agent is not None and (sandbox != "none" if sandbox else grading.packages() is not None)


def features(course: Course, exercise: Exercise) -> Features:
    lab = _world(course, exercise)
    return Features(bool(lab and lab.spec.agent) or exercise.policy.require_server_run, exercise.has_hidden)


def fresh(course: Course, exercise_id: str, lab: Lab) -> Exercise:
    """With its lab's policy, and not yet settled."""
    unset = FOLLOWING - by_path(lab.spec.policy.model_dump(exclude_unset=True)).keys()
    spec, now = lab.spec, course.store.db.now()
    return Exercise(exercise_id, lab.name, spec.policy, True, now, unset=unset, rubric=spec.marking)


def settled(course: Course, exercise: Exercise, changes: Mapping[str, Any]) -> Exercise:
    """With `changes` laid over its policy, and each key that is still unset worked out again."""
    if changes.get("scripted") is False and exercise.policy.graded_on == "scripted":
        changes = {"graded_on": DEFAULT, **changes}
    policy, given = exercise.policy.overridden(changes), by_path(changes)
    unset = frozenset(
        path for path in FOLLOWING if (given[path] == DEFAULT if path in given else path in exercise.unset)
    )
    policy.check_against(course.settings.offer)
    lab, had_live = _world(course, exercise), exercise.had_live or _has_live(course)
    if exercise.has_final and not policy.final and _has_had_a_final(course, exercise):
        message = f"{exercise.id} has had a final run, whose grades final=false would put out of use."
        raise Refusal("invalid_policy", message)
    # Tasks that a lab gains must not blank the grades that there are, unless this is about a final run.
    if lab and not exercise.tasks_of and _survey(course, lab).hidden:
        noted = exercise.has_hidden or "final" in changes or not students_with_work(course.store, exercise.id)
        exercise = replace(exercise, has_hidden=noted)
    if unset and lab:
        grades_live = policy.grades_on(had_live) == "live"
        load = _workload(course, lab, policy)
        policy = with_defaults(
            policy, unset, load, grades_live=grades_live, runs_agents=_runs_agents(course, lab)
        )
    return replace(exercise, policy=policy, unset=unset, had_live=had_live)


def _has_had_a_final(course: Course, exercise: Exercise) -> bool:
    records = course.store.results.of(exercise.id, course.store.students.ids())
    return any(one.upload and one.upload.has_final for record in records for one in record.results)


def require_choice_of_model(course: Course, lab: Lab, changes: Mapping[str, Any]) -> None:
    chosen = "live" in changes or "live" in lab.spec.policy.model_fields_set
    if lab.is_world and not chosen and _has_live(course) and _survey(course, lab).plain_loop is None:
        message = (
            f"No task of {lab.name} gives the scripted model anything to play, so say who may use the "
            "live one: live=all grades on it and spends your tokens, and live=off leaves agents with no "
            "model that helps."
        )
        raise Refusal("invalid_policy", message)


def why_ungradable(course: Course, exercise: Exercise) -> str | None:
    if (lab := _world(course, exercise)) is None:
        return None
    policy = exercise.policy
    if policy.require_server_run and lab.spec.agent is None:
        return f"require_server_run is on, and {lab.name} has no [agent] table"
    if policy.require_server_run and course.store.grading.sandbox() == "none":
        return "require_server_run is on, and this class has no sandbox to run agents in"
    if exercise.has_final and course.store.grading.sandbox() == "none":
        return (
            "only the server runs hidden tasks, and this class has no sandbox. final=false does without them"
        )
    if exercise.grades_on(_has_live(course)) == "scripted":
        return None if policy.scripted else "graded_on is scripted, and scripted is false"
    if not any(model.kind == "chat" for model in policy.allowed_models(course.settings.offer)):
        lacking = "`models` names none for chat" if _has_live(course) else "the class has none"
        return f"it is graded on a live model, and {lacking}"
    if 0 in (policy.allowance.turns, policy.allowance.tokens, policy.allowance.dollars):
        return "it is graded on a live model, and the allowance is 0"
    return None


def refuse_ungradable(course: Course, new: Exercise, old: Exercise | None) -> None:
    """What was so before stands in the way of no other change."""
    if (why := why_ungradable(course, new)) and not (old and why == why_ungradable(course, old)):
        raise Refusal("invalid_policy", f"No attempt at {new.id} could be graded, since {why}.")


def how_graded(course: Course, exercise: Exercise) -> list[str]:
    """Sentences for staff. A packet lab has none."""
    if why := why_ungradable(course, exercise):
        return [f"No attempt can be graded, since {why}."]
    with suppress(Refusal, Unchecked):
        if lab := _world(course, exercise):
            return _how_graded(course, exercise, lab)
    return []


def _how_graded(course: Course, exercise: Exercise, lab: Lab) -> list[str]:
    policy, plain = exercise.policy, _survey(course, lab).plain_loop
    kind = exercise.grades_on(_has_live(course))
    loop = (
        "No task gives the scripted one anything to play."
        if plain is None
        else f"A plain loop scores {score_text(plain)} on the scripted one."
    )
    where = "only on the server" if policy.require_server_run else "on a laptop"
    where += " or on the server" * (not policy.require_server_run and _runs_agents(course, lab))
    lines = [
        f"Graded on the {kind} model. {loop}",
        f"Attempts: {policy.max_attempts or 'no limit'}, run {where}.",
    ]
    if exercise.has_final:
        lines.append(
            f"Those scores are provisional. The grade comes from `labhour grades final {exercise.id}`."
        )
    return [*lines, _what_caps_pay(course, exercise, lab)] if kind == "live" else lines


def _what_caps_pay(course: Course, exercise: Exercise, lab: Lab) -> str:
    policy, spending = exercise.policy, course.store.spending
    whole, spent = spending.course(), spending.exercises([exercise.id])[exercise.id]
    rest = None if whole.cap_nanodollars is None else whole.cap_nanodollars - whole.nanodollars
    prices = [model.price for model in policy.allowed_models(course.settings.offer) if model.price]
    load = _workload(course, lab, policy)
    paid = attempts_paid_for(policy, load, prices, Left(spent.tokens, spent.nanodollars, rest))
    return (
        f"The caps are sure to pay for {paid:,} more attempt{'s' * (paid != 1)} in the whole class, "
        f"since one may use up to {load.attempt_episodes * load.tokens:,} tokens. Any that they cannot pay "
        "for wait until you raise class_tokens or a cap in dollars."
    )

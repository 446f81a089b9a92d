"""`labhour lab test` for a world lab."""

from labhour.printing import output
from labhour_core.labs.catalog import Lab
from labhour_core.results.wording import score_text
from labhour_episodes.host.values import WorldFault
from labhour_episodes.proof import TaskTrial, try_world
from labhour_ops.rehearsal.scenario import scenarios_of

_COLUMNS = {
    "solution": "solution",
    "scripted_model": "plain loop",
    "idle": "idle",
    "only_answers": 'says "Done."',
    "other_seed": "another seed's calls",
}


def report_trial(lab: Lab, seeds: int, as_json: bool) -> int:
    """Raises `invalid_lab` for a rehearsal that cannot be loaded."""
    trials: list[TaskTrial] = []
    mistakes: list[str] = []
    try:
        scenarios_of(lab)
        for trial in try_world(lab, seeds):
            output.warn(f"labhour: tried {trial.task} on {seeds} seeds")
            trials.append(trial)
    except WorldFault as fault:
        mistakes.append(fault.detail)
    mistakes += [mistake for trial in trials for mistake in trial.mistakes]
    warnings = [warning for trial in trials for warning in trial.warnings]
    tasks = [{key: getattr(trial, key) for key in ("task", "hidden", "rows", *_COLUMNS)} for trial in trials]
    value = {"lab": lab.name, "ok": not mistakes, "mistakes": mistakes, "warnings": warnings}
    lines = [*_table(trials), *(f"warning: {each}" for each in warnings), *mistakes]
    good = [] if mistakes else _verdict(lab, trials, seeds)
    output.done(as_json, value | {"seeds": seeds, "tasks": tasks}, "\n".join([*lines, *good]))
    return output.FAILED if mistakes else output.DONE


def _verdict(lab: Lab, trials: list[TaskTrial], seeds: int) -> list[str]:
    unsolved = [trial.task for trial in trials if trial.solution is None]
    found = f"each solution scores 100% on {seeds} seeds, and does so again"
    lines = [f"{lab.name}: {found if len(unsolved) < len(trials) else 'no mistake was found'}."]
    if unsolved:
        lines.append(f"With no @t.solution, only a live model can do these: {', '.join(unsolved)}.")
    return lines


def _name(trial: TaskTrial) -> str:
    notes = [f"{trial.rows:,} row{'s' * (trial.rows > 1)}"] if trial.rows else []
    notes += ["hidden"] * trial.hidden
    return trial.task + f" ({', '.join(notes)})" * bool(notes)


def _table(trials: list[TaskTrial]) -> list[str]:
    rows = [[_name(trial), *(_cell(getattr(trial, key)) for key in _COLUMNS)] for trial in trials]
    return [output.table(["task", *_COLUMNS.values()], rows), ""] if rows else []


def _cell(score: float | None) -> str:
    return score_text(score) or "-"

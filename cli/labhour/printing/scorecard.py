"""A grade, for people."""

from collections import Counter
from collections.abc import Iterable, Sequence

from labhour.printing import output
from labhour_core.results.grades import Grade, ScoredCheck
from labhour_core.results.hints import hint_for
from labhour_core.results.verdict import Finding
from labhour_core.results.wording import interval_text, lapse, outcome, points_text, score_text

_STDERR_LINES = 12
_SPENT = {
    "turns_exhausted": "The envelope's max_turns",
    "token_budget_exhausted": "The envelope's local_token_budget",
    "allowance_exhausted": "Your allowance of the live model",
}


def grade_lines(grade: Grade) -> list[str]:
    if grade.episodes:
        return _of_episodes(grade)
    return (
        [*_hidden(grade), _total(grade), *_findings(grade.findings)]
        if grade.hidden_tasks
        else _of_checks(grade)
    )


def _hidden(grade: Grade) -> list[str]:
    if grade.hidden_tasks is None:
        return []
    counts = "Episodes: {}. Crashed: {}. Out of time: {}.".format(*grade.hidden_tasks)
    beside = grade.figures if not all(each.hidden for each in grade.episodes) else None
    public = [f"On the public tasks it scored {score_text(beside.score)}."] if beside else []
    return [*public, f"The score is that of the hidden tasks. {counts}"]


def print_grade(grade: Grade, as_json: bool) -> int:
    """Returns its exit code."""
    output.done(as_json, grade.to_json(), "\n".join(grade_lines(grade)))
    return output.EXIT_CODES[grade.verdict]


def _findings(findings: Iterable[Finding]) -> list[str]:
    return output.findings_text([finding.to_json() for finding in findings])


def _of_checks(grade: Grade) -> list[str]:
    """A packet that is all or nothing shows no points."""
    points = [
        f"  {points_text(one.earned, one.possible)}  {one.name}" for one in grade.checks if one.possible
    ]
    score = [f"  score {score_text(grade.score)}"] if points and grade.score is not None else []
    return [
        outcome(grade.verdict, grade.score).upper() + (f" ({grade.evidence})" if grade.evidence else ""),
        *(*score, *points, *_findings(grade.findings)),
        *(f"  warning: {warning}" for warning in grade.warnings),
        *([f"  {grade.evidence_note}"] if grade.evidence_note else []),
    ]


def _of_episodes(grade: Grade) -> list[str]:
    episodes = sorted(grade.episodes, key=lambda each: each.task or "")
    spent = Counter(each.spent for each in episodes if each.spent)
    lines = [
        f"{_SPENT.get(code, code)} was spent in {times} of {len(episodes)} episodes, which stopped the model."
        for code, times in spent.items()
    ]
    rows = [
        (
            each.task,
            outcome(each.verdict, each.score),
            score_text(each.score),
            each.turns,
            each.tokens,
            each.session,
        )
        for each in episodes
    ]
    session = "session" if any(episode.session for episode in episodes) else ""
    lines += [""] * bool(lines) + [
        output.table(("task", "verdict", "score", "turns", "tokens", session), rows),
        "",
    ]
    for task in dict.fromkeys(episode.task for episode in episodes):
        runs = [episode for episode in episodes if episode.task == task]
        worst = min(runs, key=lambda each: each.score or 0)
        if notes := _missed(runs) + _answer(worst) + _stderr(worst, grade.verdict != "pass"):
            lines += [f"{task}:", *notes, ""]
    own = (each for each in grade.findings if each.code in ("tries_exhausted", "time_is_up"))
    hidden_errors = () if any(each.error for each in episodes) or not grade.error else grade.findings
    warnings = [hint_for(warning) for warning in grade.warnings]
    return [*lines, *_hidden(grade), _total(grade), *_findings(hidden_errors or own), *warnings]


def _missed(episodes: Sequence[Grade]) -> list[str]:
    """Each check that was missed, once, with its hint."""
    checks = [check for each in episodes for check in each.checks if check.missed]
    times, lines = Counter(check.name for check in checks), []
    for check in {check.name: check for check in checks}.values():
        often = f", in {times[check.name]} of {len(episodes)} episodes" if len(episodes) > 1 else ""
        lines.append(f"  {lapse(check.is_broken_never)}: {check.name} ({_cost(check)}{often})")
        lines += [f"    {finding.message}" for finding in check.findings if finding.where != check.name]
        hints = [check.hint] if check.hint else [finding.to_json()["hint"] for finding in check.findings]
        lines += [f"    hint: {hint}" for hint in hints if hint]
    return lines + _findings(dict.fromkeys(each.error for each in episodes if each.error))


def _answer(worst: Grade) -> list[str]:
    """Where points were lost, or more than one line was taken."""
    lost = any(check.missed and check.possible for check in worst.checks)
    if worst.answer is None or not (lost or "\n" in worst.answer):
        return []
    return [f"  taken as the answer: {worst.answer!r}" if worst.answer else "  it gave no answer"]


def _stderr(worst: Grade, has_failures: bool) -> list[str]:
    """From the server's worst run of a task. Beside failures, a task that passed shows none."""
    lines = (worst.stderr or "").splitlines()[-_STDERR_LINES:]
    if not lines or (has_failures and worst.verdict == "pass"):
        return []
    return ["  the end of its stderr:", *(f"    | {line}" for line in lines)]


def _cost(check: ScoredCheck) -> str:
    return (
        f"{points_text(check.earned, check.possible)} points" if check.possible else "this makes the score 0"
    )


def _total(grade: Grade) -> str:
    parts = [outcome(grade.verdict, grade.score).upper()]
    if grade.score is not None:
        parts.append(f"score {score_text(grade.score)}")
    if grade.interval:
        parts.append(f"(95% interval {interval_text(*grade.interval)})")
    if grade.pass_k and len(grade.pass_k) > 1:
        parts += [f"pass^{k} {score_text(share)}" for k, share in enumerate(grade.pass_k, 1)]
    if grade.episodes:
        parts.append(f"{sum(episode.tokens or 0 for episode in grade.episodes):,} tokens")
    return "  ".join(parts + [f"on the {grade.graded_on} model"] * bool(grade.graded_on))

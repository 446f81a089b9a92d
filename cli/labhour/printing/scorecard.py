"""A verdict that has episodes, as a table for people."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from labhour.printing import output
from labhour_core.results.grades import GradedEpisode, ScoredCheck

_STDERR_LINES = 12


def scorecard(verdict: Mapping[str, Any]) -> list[str]:
    episodes = [GradedEpisode.from_json(each) for each in verdict["episodes"]]
    rows = [
        (
            *(shown["task"], shown["verdict"], output.score_text(shown["score"])),
            *(shown.get("turns"), shown.get("tokens"), shown["session"]),
        )
        for shown in sorted(verdict["episodes"], key=lambda each: each["task"])
    ]
    session = "session" if any(episode.session for episode in episodes) else ""  # offline, there is none
    lines = [output.table(("task", "verdict", "score", "turns", "tokens", session), rows), ""]
    for task in sorted({episode.task for episode in episodes}):
        runs = [episode for episode in episodes if episode.task == task]
        if notes := _missed(runs) + _stderr(runs, verdict["verdict"] != "pass"):
            lines += [f"{task}:", *notes, ""]
    own = [each for each in verdict["findings"] if each["code"] == "tries_exhausted"]
    return [*lines, _total(verdict), *output.findings_text(own)]


def _missed(episodes: Sequence[GradedEpisode]) -> list[str]:
    """Each check that was missed, once, with its hint."""
    checks = [
        check for each in episodes if not each.grade.error for check in each.grade.checks if check.missed
    ]
    times, lines = Counter(check.name for check in checks), []
    for check in {check.name: check for check in checks}.values():
        often = f", in {times[check.name]} of {len(episodes)} episodes" if len(episodes) > 1 else ""
        lines.append(f"  missed: {check.name} ({_cost(check)}{often})")
        lines += [f"    {finding.message}" for finding in check.findings if finding.where != check.name]
        hints = [check.hint] if check.hint else [finding.to_json()["hint"] for finding in check.findings]
        lines += [f"    hint: {hint}" for hint in hints if hint]
    errors = dict.fromkeys(each.grade.error for each in episodes)
    return lines + output.findings_text([error.to_json() for error in errors if error])


def _stderr(episodes: Sequence[GradedEpisode], has_failures: bool) -> list[str]:
    """From the server's worst run of a task. Beside failures, a task that passed shows none."""
    worst = min(episodes, key=lambda each: each.grade.score or 0).grade
    lines = worst.extra.get("stderr", "").splitlines()[-_STDERR_LINES:]
    if not lines or (has_failures and worst.verdict == "pass"):
        return []
    return ["  the end of its stderr:", *(f"    | {line}" for line in lines)]


def _cost(check: ScoredCheck) -> str:
    return f"{check.earned:.3g} of {check.possible:g} points" if check.possible else "this makes the score 0"


def _total(verdict: Mapping[str, Any]) -> str:
    episodes = verdict["episodes"]
    parts = [verdict["verdict"].upper()]
    if verdict["score"] is not None:
        parts.append(f"score {output.score_text(verdict['score'])}")
        runs = Counter(episode["task"] for episode in episodes)
        if (repeats := max(runs.values())) > 1:
            steady = len(runs.keys() - {each["task"] for each in episodes if each["verdict"] != "pass"})
            parts.append(
                f"pass^{repeats} {output.score_text(steady / len(runs))} "
                f"({steady} of {len(runs)} tasks passed every time)"
            )
    return "  ".join([*parts, f"{sum(episode.get('tokens', 0) for episode in episodes):,} tokens"])

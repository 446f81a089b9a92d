"""A cell of the gradebook, in words."""

from collections.abc import Mapping
from textwrap import indent
from typing import Any

from labhour_core.results.wording import figure, grade_figure, outcome, points_text, score_text


def grade_text(grade: Mapping[str, Any], out_of: float = 1) -> str:
    """Empty where there is nothing to say. An override stands in the verdict's place."""
    score, verdict = grade["score"], grade["verdict"] or "being graded" * bool(grade["submissions"])
    earned = grade_figure(grade["points"], out_of)
    if grade.get("overridden"):
        return f"{earned} by override" + ", which hides later work" * bool(grade["later_work"])
    public = score_text(grade["public_score"])
    if grade["awaits_final"]:
        waits = "awaits the final run" if grade["counting"] else "no upload counts"
        return f"provisional {public}, {waits}" if public else waits
    if grade.get("items") and (grade["submissions"] or score is not None):
        verdict = f"items unmarked: {grade['unmarked']}" if grade["unmarked"] else verdict * (score is None)
    elif grade.get("automatic") is not None:
        verdict = f"automatic {points_text(grade['automatic'], grade['automatic_out_of'])}"
    elif grade["counting"] and score is None and verdict == "pass":
        verdict = "handed in"
    if out_of == 1 and score == {"pass": 1, "fail": 0}.get(verdict):
        earned = ""
    held = "not released" * (grade["held"] and bool(grade["submissions"]))
    late = (
        f" (late, less {score_text(grade['penalty'])})" if grade.get("penalty") else " (late)" * grade["late"]
    )
    return (
        ", ".join(filter(None, [earned, outcome(verdict, score), public and f"public {public}", held])) + late
    )


def item_lines(grade: Mapping[str, Any]) -> list[str]:
    """The parts of a grade that has a rubric."""

    def part(name: str, points: float | None, out_of: float) -> str:
        return f"  {name}: {'none yet, out' if points is None else figure(points)} of {figure(out_of)}"

    if not grade.get("items"):
        return []
    lines = [part("automatic", grade["automatic"], grade["automatic_out_of"])] * bool(
        grade["automatic_out_of"]
    )
    for item in grade["items"]:
        lines.append(part(item["name"], item["points"], item["out_of"]))
        lines += [indent(item["comment"], "    ")] * bool(item["comment"])
    return lines + [f"  late: the items lose {grade['items_penalty']:g}"] * bool(grade["items_penalty"])

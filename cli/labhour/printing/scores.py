"""A cell of the gradebook, in words."""

from collections.abc import Mapping
from typing import Any

from labhour_core.results.wording import grade_figure, outcome, score_text


def grade_text(grade: Mapping[str, Any], out_of: float = 1) -> str:
    """Empty where there is nothing to say. An override stands in the verdict's place."""
    score, verdict = grade["score"], grade["verdict"] or "being graded" * bool(grade["submissions"])
    figure = grade_figure(grade["points"], out_of)
    if grade.get("overridden"):
        return f"{figure} by override" + ", which hides later work" * bool(grade["later_work"])
    public = score_text(grade["public_score"])
    if grade["awaits_final"]:
        waits = "awaits the final run" if grade["counting"] else "no upload counts"
        return f"provisional {public}, {waits}" if public else waits
    if out_of == 1 and score == {"pass": 1, "fail": 0}.get(verdict):
        figure = ""
    held = "not released" * (grade["held"] and bool(grade["submissions"]))
    late = (
        f" (late, less {score_text(grade['penalty'])})" if grade.get("penalty") else " (late)" * grade["late"]
    )
    return (
        ", ".join(filter(None, [figure, outcome(verdict, score), public and f"public {public}", held])) + late
    )

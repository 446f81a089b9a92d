"""A cell of the gradebook, in words."""

from collections.abc import Mapping
from typing import Any


def grade_text(grade: Mapping[str, Any], out_of: float = 1) -> str:
    """Empty where there is nothing to say. An override stands in the verdict's place."""
    score, verdict = grade["score"], grade["verdict"] or "being graded" * bool(grade["submissions"])
    figure = "" if score is None else f"{score:g}" if out_of == 1 else f"{grade['points']:g} of {out_of:g}"
    if grade.get("overridden"):
        return f"{figure} by override" + ", which hides later work" * bool(grade["later_work"])
    public = "" if grade["public_score"] is None else f"{grade['public_score']:g}"
    if grade["awaits_final"]:
        waits = "awaits the final run" if grade["counting"] else "no upload counts"
        return f"provisional {public}, {waits}" if public else waits
    if out_of == 1 and score == {"pass": 1, "fail": 0}.get(verdict):
        figure = ""
    held = "not released" * (grade["held"] and bool(grade["submissions"]))
    late = f" (late, less {grade['penalty'] * 100:g}%)" if grade.get("penalty") else " (late)" * grade["late"]
    return ", ".join(filter(None, [figure, verdict, public and f"public {public}", held])) + late

"""A cell of the gradebook, in words."""

from labhour.client import Json


def grade_text(grade: Json) -> str:
    """Empty where there is nothing to say. An override stands in the verdict's place."""
    score, verdict = grade["score"], grade["verdict"] or "being graded" * bool(grade["submissions"])
    if grade.get("overridden"):
        return f"{score:g} by override"
    partial = score not in (None, {"pass": 1, "fail": 0}.get(verdict))
    return (f"{score:g}, " if partial else "") + verdict + " (late)" * bool(grade["late"])

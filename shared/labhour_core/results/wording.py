"""The one way to write a score for people, on pages and in the command. JSON has the plain numbers."""

from labhour_core.results.statistics import Interval


def score_text(score: float | None) -> str:
    """A percentage. Rounding never makes a miss look whole, or some credit look like none."""
    if score is None:
        return ""
    shown = min(max(score, 0.001), 0.999) if 0 < score < 1 else score
    return f"{round(shown * 100, 1):g}%"


def interval_text(low: float, high: float) -> str:
    return " to ".join(map(score_text, Interval(low, high).widened(2)))


def figure(points: float) -> str:
    """Rounding never turns a near miss into the whole number above it."""
    digits = next((places for places in (2, 4) if round(points, places) % 1), 6)
    return f"{points:,.{digits}f}".rstrip("0").rstrip(".")


def points_text(points: float, out_of: float) -> str:
    return f"{figure(points)} of {figure(out_of)}"


def grade_figure(points: float | None, out_of: float) -> str:
    """In points where the exercise has been given some, and else as its score."""
    return score_text(points) if points is None or out_of == 1 else points_text(points, out_of)


def outcome(verdict: str, score: float | None) -> str:
    """A `fail` that earned something is partial credit."""
    return "partial" if verdict == "fail" and score else verdict


def scored_text(verdict: str, score: float | None) -> str:
    return f"{outcome(verdict, score)} {score_text(score)}".strip()


def lapse(is_never: bool) -> str:
    """The word before the name of a check that cost something. A `never` is named for what happened."""
    return "not allowed" if is_never else "missed"

"""Episodes and attempts in a class: beginning them, scoring what they executed, and scoring it again."""

from labhour_grader.episodes.attempts import grade_attempt
from labhour_grader.episodes.referee import Begun, Referee

__all__ = ["Begun", "Referee", "grade_attempt"]

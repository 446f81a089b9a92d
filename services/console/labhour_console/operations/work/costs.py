"""The most that episodes can cost, before staff start them."""

from dataclasses import dataclass

from labhour_console.course import Course
from labhour_core.course.sizing import most_nanodollars
from labhour_core.labs.catalog import Lab
from labhour_core.models.money import NANO
from labhour_store.work.exercises import Exercise


@dataclass(frozen=True)
class Ceiling:
    episodes: int
    tokens: int
    """Of live models."""
    dollars: float | None
    """None if a model is unpriced."""


def ceiling(course: Course, exercise: Exercise, lab: Lab, episodes: int) -> Ceiling:
    """Each uses its whole envelope, at the highest rate of any model that may answer."""
    policy = exercise.policy
    if exercise.grades_on(course.store.room.has_live()) == "scripted":
        return Ceiling(episodes, 0, 0)
    tokens = episodes * lab.spec.envelope.under(exercise.id, policy)["local_token_budget"]
    prices = [model.price for model in policy.allowed_models(course.settings.offer) if model.kind == "chat"]
    costs = [most_nanodollars(price, tokens, tokens) / NANO for price in prices if price]
    return Ceiling(episodes, tokens, max(costs) if costs and all(prices) else None)

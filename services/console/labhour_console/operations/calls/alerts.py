"""What staff should be told of the live models: caps that are near, and upstreams in trouble."""

from collections.abc import Callable, Iterator
from contextlib import suppress

from labhour_console import times
from labhour_console.course import Course
from labhour_core.models.money import NANO, WARN_AT, dollars_text, nanodollars
from labhour_store import StoreError

_RAISING = {
    "class_budget_exhausted": "exercise set {} class_tokens=… class_dollars=…",
    "course_budget_exhausted": "spend cap DOLLARS",
}


def budget_warnings(course: Course) -> list[str]:
    """One for each cap of the course, or of an open exercise, that is 80% spent or cannot be kept."""
    offer, whole = course.settings.offer, course.store.spending.course()
    found = [*_near("The course", whole.nanodollars, whole.cap_nanodollars, _as_dollars)]
    every = course.store.exercises.all()
    found += [
        f"Attempts at {one.id} wait, since a cap cannot pay for them. Raise it with `labhour {how}`."
        for one in every
        if (how := _RAISING.get(one.attempts_held or "", "").format(one.id))
    ]
    exercises = [
        one for one in every if one.open and (one.policy.live != "off" or one.policy.graded_on == "live")
    ]
    spent = course.store.spending.exercises([one.id for one in exercises])
    for one in exercises:
        policy, used = one.policy, spent[one.id]
        cap = None if policy.class_dollars == "none" else nanodollars(policy.class_dollars)
        found += _near(one.id, used.nanodollars, cap, _as_dollars)
        found += _near(one.id, used.tokens, policy.class_tokens, "{:,} tokens".format)
        shares = [used.tokens / max(policy.class_tokens, 1), used.nanodollars / cap if cap else 0]
        if policy.practice_share < 1 and max(shares) >= policy.practice_share * WARN_AT and any(shares):
            found.append(
                f"{one.id} has spent {max(shares):.0%} of a cap. Practice on a live model stops at "
                f"{policy.practice_share:.0%}, so that the rest is left for attempts."
            )
        unpriced = ", ".join(model.name for model in policy.allowed_models(offer) if model.price is None)
        if unpriced and (cap, policy.allowance.dollars, whole.cap_nanodollars) != (None, "none", None):
            found.append(f"{one.id} has a cap in dollars, so it refuses what is unpriced: {unpriced}.")
    return found


def _upstream_warnings(course: Course) -> list[str]:
    """One for each model whose latest call was turned away for good, and each upstream that asked to wait."""
    upstreams, offer = course.store.upstreams, course.settings.offer
    found = []
    for trouble in upstreams.troubles():
        if model := offer.get(trouble.model):
            said = " ".join(str(part) for part in (trouble.status, trouble.code) if part)
            at = str(times.shown(trouble.at, course.zone()))[:16].replace("T", " ")
            found.append(
                f"The upstream of the model {model.name} turned the class away at {at}, saying: {said}. "
                "Check its key and its account's credit, then run `labhour doctor`."
            )
    for upstream, ms in upstreams.holds().items():
        found.append(f"The upstream {upstream} asked for a pause. Its calls wait {-(-ms // 1000)} s more.")
    return found


def live_warnings(course: Course) -> list[str]:
    return _upstream_warnings(course) + budget_warnings(course)


def instructors_warnings(course: Course) -> list[str]:
    """For the top of each page that an instructor sees."""
    with suppress(StoreError):
        return live_warnings(course) if course.principal.is_instructor else []
    return []


def _near(who: str, used: int, cap: int | None, written: Callable[[int], str]) -> Iterator[str]:
    if cap and used >= cap * WARN_AT:
        yield (
            f"{who} has spent {written(used)} of {written(cap)} ({used * 100 // cap}%). "
            "At its cap, live calls are refused."
        )


def _as_dollars(money: int) -> str:
    return dollars_text(money / NANO)

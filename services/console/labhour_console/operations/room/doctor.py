"""Checks of each part of the stack, as the console sees it."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import requests

from labhour_console.course import Course
from labhour_console.operations import operation
from labhour_console.operations.calls.alerts import live_warnings
from labhour_console.operations.work.finals import reminders
from labhour_console.operations.work.labs import usable_lab
from labhour_console.operations.work.readiness import marking_reminders
from labhour_core.errors import Refusal
from labhour_core.limits import MIB
from labhour_core.models.offer import LiveModel, Rates
from labhour_core.settings import bracketed
from labhour_store import StoreError, as_refusal

Health = Literal["ok", "warning", "failed"]
Result = tuple[Health, str]

_HEARTBEAT_SECONDS = 2
_DISK_WARNING_BYTES = 512 * MIB


@dataclass(frozen=True)
class Symptom:
    name: str
    status: Health
    message: str


@dataclass(frozen=True)
class Diagnosis:
    ok: bool
    checks: list[Symptom]


@operation("staff")
def doctor(course: Course) -> Diagnosis:
    """`ok` is false if a check failed. A warning is a part that this class does without."""
    checks = [Symptom(name, *_tried(check, course)) for name, check in _CHECKS.items()]
    return Diagnosis(all(check.status != "failed" for check in checks), checks)


def _tried(check: Callable[[Course], Result], course: Course) -> Result:
    try:
        status, message = check(course)
    except StoreError as error:
        status, message = "failed", as_refusal(error).message
    except Refusal as refusal:
        status, message = "failed", refusal.message
    return status, message


def _ask(course: Course, service: Literal["proxy", "tools"], path: str, seconds: int, **query: str) -> Any:
    host = course.settings.proxy_host if service == "proxy" else course.settings.tools_host
    url = f"http://{bracketed(host)}:{course.settings.port(service)}{path}"
    with requests.Session() as http:
        http.trust_env = False
        try:
            return http.get(url, params=query, timeout=seconds).json()
        except requests.RequestException:
            raise Refusal("unreachable", f"The {service} service does not answer. Run `make up`.") from None


def _service(course: Course, service: Literal["proxy", "tools"]) -> Result:
    answer = _ask(course, service, "/healthz", 8)
    return ("ok", "Answers.") if answer["status"] == "ok" else ("failed", answer["message"])


def _redis(course: Course) -> Result:
    course.store.check()
    used, most = course.store.room.memory()
    figures = f"Uses {used // MIB} MiB" + (f" of {most // MIB}." if most else ".")
    try:
        course.store.db.require_space()
    except Refusal:
        return "failed", f"{figures} Students' calls and packets are refused. Raise LABHOUR_REDIS_MEMORY."
    if most and used >= 0.8 * most:
        return "warning", f"{figures} Raise LABHOUR_REDIS_MEMORY before students' work is refused."
    return "ok", figures


def _grader(course: Course) -> Result:
    # A purge takes the graders' heartbeats with it, so silence counts only once the next is overdue.
    deadline = time.monotonic() + _HEARTBEAT_SECONDS
    while not (graders := course.store.grading.graders()) and time.monotonic() < deadline:
        time.sleep(0.1)
    if graders:
        return (
            "ok",
            f"Graders running: {graders}. Students waiting for a verdict: {course.store.grading.backlog()}.",
        )
    return "failed", "No grader is running. Submissions are kept until one is. Run `make up`."


def _sandbox(course: Course) -> Result:
    match course.store.grading.sandbox():
        case "up":
            return "ok", "Answers."
        case "none":
            return "warning", "This stack runs no patches, so they end in `error` until a stack that does."
        case "down":
            return "failed", "The sandbox does not answer. Patches are graded when it is back. Run `make up`."
    return "failed", "Only a grader can reach the sandbox, and none is running."


def _upstream(course: Course) -> Result:
    answer = _ask(course, "proxy", "/internal/upstream", 40, token=course.store.probes.issue())
    status = answer.get("status")
    message = answer.get("message", "The proxy could not try the upstream.")
    return "ok" if status == "ok" else "warning" if status == "not_configured" else "failed", message


def _live_calls(course: Course) -> Result:
    if warnings := live_warnings(course):
        return "warning", " ".join(warnings)
    return "ok", "None has been turned away, and no cap is near."


def _prices(course: Course) -> Result:
    if models := course.settings.offer.models:
        return "ok", " ".join(["In dollars for a million tokens.", *map(_price_of, models)])
    return "ok", "The scripted model costs nothing."


def _price_of(model: LiveModel) -> str:
    if model.price is None:
        return f"{model.name}: unpriced, so no cap in dollars can cover it."
    tiers = [f"above {tier.above:,} tokens, {_rates(tier, model)}" for tier in model.price.tiers]
    return f"{model.name}, from {model.price_source}: {'; '.join([_rates(model.price, model), *tiers])}."


def _rates(rates: Rates, model: LiveModel) -> str:
    named = {"input": rates.input}
    if model.kind == "chat":
        named |= {"output": rates.output, "cached": rates.cached_input}
        named |= {"cache write": rates.cache_write, "an hour's write": rates.hours_write}
    return ", ".join(f"{name} {rate:g}" for name, rate in named.items())


def _disk(course: Course) -> Result:
    free = course.store.blobs.folder.free_bytes()
    if free < _DISK_WARNING_BYTES:
        advice = "Free some space: packets and transcripts are stored there."
        return "warning" if free else "failed", f"The class's disk has room for {free // MIB} MiB. {advice}"
    return "ok", f"Room for {free // MIB:,} MiB."


def _labs(course: Course) -> Result:
    if faults := course.catalog.faults():
        return "failed", " ".join(faults.values())
    names = [usable_lab(course, name).name for name in course.store.exercises.open_labs()]
    return "ok", f"Open: {', '.join(names)}." if names else "No exercise is open."


def _final_runs(course: Course) -> Result:
    said = reminders(course)
    return ("warning", " ".join(said)) if said else ("ok", "None is due.")


def _marks(course: Course) -> Result:
    said = " ".join(marking_reminders(course))
    return ("warning", said) if said else ("ok", "Nothing waits.")


_CHECKS: dict[str, Callable[[Course], Result]] = {
    "console": lambda course: ("ok", "Answers."),
    "redis": _redis,
    "disk": _disk,
    "proxy": lambda course: _service(course, "proxy"),
    "tools": lambda course: _service(course, "tools"),
    "grader": _grader,
    "sandbox": _sandbox,
    "upstream": _upstream,
    "prices": _prices,
    "live calls": _live_calls,
    "labs": _labs,
    "final runs": _final_runs,
    "marks": _marks,
}

"""Checks of each part of the stack, as the console sees it."""

import time
from collections.abc import Callable
from typing import Any, Literal

import requests

from labhour_console.operations import Json, Room, operation
from labhour_console.operations.exercises import usable_lab
from labhour_core.errors import Refusal
from labhour_core.limits import MIB
from labhour_store import StoreError, as_refusal

Result = tuple[Literal["ok", "warning", "failed"], str]

_HEARTBEAT_SECONDS = 2


@operation
def doctor(room: Room) -> Json:
    """`ok` is false if a check failed. A warning is a part that this class does without."""
    checks = [{"name": name, **_tried(check, room)} for name, check in _CHECKS.items()]
    return {"ok": all(check["status"] != "failed" for check in checks), "checks": checks}


def _tried(check: Callable[[Room], Result], room: Room) -> Json:
    try:
        status, message = check(room)
    except StoreError as error:
        status, message = "failed", as_refusal(error).message
    except Refusal as refusal:
        status, message = "failed", refusal.message
    return {"status": status, "message": message}


def _ask(room: Room, service: Literal["proxy", "tools"], path: str, seconds: int, **query: str) -> Any:
    host = room.settings.proxy_host if service == "proxy" else room.settings.tools_host
    url = f"http://{f'[{host}]' if ':' in host else host}:{room.settings.port(service)}{path}"
    with requests.Session() as http:
        http.trust_env = False
        try:
            return http.get(url, params=query, timeout=seconds).json()
        except requests.RequestException:
            raise Refusal("unreachable", f"The {service} service does not answer. Run `make up`.") from None


def _service(room: Room, service: Literal["proxy", "tools"]) -> Result:
    answer = _ask(room, service, "/healthz", 8)
    return ("ok", "Answers.") if answer["status"] == "ok" else ("failed", answer["message"])


def _redis(room: Room) -> Result:
    room.store.check()
    used, most = room.store.room.memory()
    figures = f"Uses {used // MIB} MiB" + (f" of {most // MIB}." if most else ".")
    if most and used > 0.8 * most:
        return "failed" if used > 0.98 * most else "warning", f"{figures} Raise LABHOUR_REDIS_MEMORY."
    return "ok", figures


def _grader(room: Room) -> Result:
    # A purge takes the graders' heartbeats with it, so silence counts only once the next is overdue.
    deadline = time.monotonic() + _HEARTBEAT_SECONDS
    while not (graders := room.store.grading.graders()) and time.monotonic() < deadline:
        time.sleep(0.1)
    if graders:
        return (
            "ok",
            f"Graders running: {graders}. Students waiting for a verdict: {room.store.grading.backlog()}.",
        )
    return "failed", "No grader is running. Submissions are kept until one is. Run `make up`."


def _sandbox(room: Room) -> Result:
    match room.store.grading.sandbox():
        case "up":
            return "ok", "Answers."
        case "none":
            return "warning", "This stack runs no patches, so they end in `error` until a stack that does."
        case "down":
            return "failed", "The sandbox does not answer. Patches are graded when it is back. Run `make up`."
    return "failed", "Only a grader can reach the sandbox, and none is running."


def _upstream(room: Room) -> Result:
    answer = _ask(room, "proxy", "/internal/upstream", 40, token=room.store.probes.issue())
    status = answer.get("status")
    message = answer.get("message", "The proxy could not try the upstream.")
    return "ok" if status == "ok" else "warning" if status == "not_configured" else "failed", message


def _labs(room: Room) -> Result:
    names = [usable_lab(room, name).name for name in room.store.exercises.open_labs()]
    return "ok", f"Open: {', '.join(names)}." if names else "No exercise is open."


_CHECKS: dict[str, Callable[[Room], Result]] = {
    "console": lambda room: ("ok", "Answers."),
    "redis": _redis,
    "proxy": lambda room: _service(room, "proxy"),
    "tools": lambda room: _service(room, "tools"),
    "grader": _grader,
    "sandbox": _sandbox,
    "upstream": _upstream,
    "labs": _labs,
}

"""Signing in, and seeing where one stands."""

import os
import re
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import Any

from labhour import config
from labhour.client import Client, Json
from labhour.commands import runs
from labhour.printing import output
from labhour.printing.scores import grade_text, item_lines
from labhour_core.models.money import cost_text, dollars_text

_KEPT = {
    "hashes": "only hashes of prompts are kept",
    "full": "prompts, replies and tool results are kept whole, and partners and staff can read them",
}


def define_login(parser: ArgumentParser) -> None:
    parser.add_argument("url", metavar="URL", help="the console's address, as on your key slip")
    parser.add_argument("key", metavar="KEY")
    parser.set_defaults(misused=parser.error)
    runs(parser, login)


def login(args: Namespace) -> int:
    address, key = args.url.strip(), args.key.strip()
    if re.search(r"://|:\d+/?$", key) and not re.search(r"[.:]", address):
        args.misused("give the address first, and then the key")
    client = Client(address if "://" in address else f"http://{address}", key)
    found = client.status()
    config.save_login(client.url, key)
    if os.environ.get(config.KEY, key) != key:
        output.warn(f"labhour: {config.KEY} is set in this shell, and is used until you unset it.")
    value = {"url": client.url, "role": found["role"], "student": found["student"]}
    return output.done(args.json, value, _who(client, found))


def define_logout(parser: ArgumentParser) -> None:
    runs(parser, logout)


def logout(args: Namespace) -> int:
    config.login_file().unlink(missing_ok=True)
    return output.done(args.json, {"signed_in": False}, "The saved sign-in is gone.")


def define_status(parser: ArgumentParser) -> None:
    runs(parser, status)


def status(args: Namespace) -> int:
    client = Client.signed_in()
    found = client.status()
    lines = [_who(client, found)]
    lines += ["The room is paused."] * found["paused"]
    lines += ["Everyone is on the fixture model for now."] * found["fixture_only"]
    headers = [
        "exercise",
        "lab",
        "closes",
        *(["live model", "partner", "grade"] if found["student"] else []),
    ]
    rows = [_row(exercise) for exercise in found["exercises"]]
    lines += ["", output.table(headers, rows) if rows else "No exercise is open yet."]
    notes = [note for exercise in found["exercises"] for note in _notes(exercise)]
    notes += _record_notes([exercise for exercise in found["exercises"] if exercise["open"]])
    lines += ["", *notes] if notes else []
    return output.done(args.json, found, "\n".join(lines))


def _who(client: Client, found: Json) -> str:
    person = found["student"] or found["staff"]
    who = "{name} ({id})".format(**person) if person else "the instructor"
    who += {"ta": ", a TA", "instructor": ", an instructor"}[found["role"]] if found["staff"] else ""
    return f"Signed in to {client.url} as {who}."


def _closing(exercise: Json) -> str:
    if exercise.get("upcoming"):
        return f"not open until {exercise['opens_at']}"
    return str(exercise["closes_at"] or "open") if exercise["open"] else "closed"


def _notes(exercise: Json) -> Iterator[str]:
    if exercise["open"] and exercise["late_until"]:
        lost = exercise["policy"]["late"]["penalty_per_day"] * 100
        yield (
            f"{exercise['id']} takes late work until {exercise['late_until']}"
            + f", less {lost:g}% a day" * bool(lost)
            + "."
        )
    if exercise["open"] and exercise.get("attempts_left") is not None:
        yield f"Attempts left in {exercise['id']}: {exercise['attempts_left']}."
    if comment := exercise.get("grade", {}).get("comment"):
        yield f"Comment on {exercise['id']}: {comment}"
    if items := item_lines(exercise.get("grade", {})):
        yield "\n".join([f"Marks in {exercise['id']}:", *items])
    if state := exercise.get("appeal"):
        yield f"Your appeal in {exercise['id']} is {state}" + (
            f": {exercise['answer']}" if exercise["answer"] else "."
        )


def _live_model(exercise: Json) -> str:
    parts = [
        "{turns_left} turns and {tokens_left} tokens left".format(**exercise) if exercise["live"] else "off"
    ]
    if exercise["live"] and exercise["dollars_left"] is not None:
        parts.append(f"{dollars_text(exercise['dollars_left'])} left")
    if (spent := exercise["spent"])["calls"] or spent["unpriced_tokens"]:
        at_most = spent["upper_bound_dollars"] > 0
        parts.append(f"{cost_text(spent['dollars'], spent['unpriced_tokens'], at_most)} spent")
    return "; ".join(parts)


def _record_notes(exercises: list[Json]) -> Iterator[str]:
    for record, kept in _KEPT.items():
        if ids := [one["id"] for one in exercises if one["policy"]["record"] == record]:
            yield f"In {', '.join(ids)}, {kept} (record = {record})."


def _row(exercise: Json) -> list[Any]:
    row = [
        exercise["id"],
        exercise["lab"],
        _closing(exercise),
    ]
    if (grade := exercise.get("grade")) is None:
        return row
    left = _live_model(exercise)
    return [
        *row,
        left,
        ", ".join(exercise["partners"]),
        grade_text(grade, exercise["policy"]["points"]) or "nothing submitted",
    ]

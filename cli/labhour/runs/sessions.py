"""A session as the class recorded it."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from labhour.client import Client
from labhour_core.errors import Refusal
from labhour_core.labs.catalog import Lab
from labhour_core.labs.lab import LabFile
from labhour_core.results.events import Event, read_event


def events_of(client: Client, session_id: str) -> list[Event]:
    return [read_event(fields) for fields in client.session_events(session_id)]


def lab_of(client: Client, events: Sequence[Event]) -> LabFile | None:
    """The class's copy of the session's lab, if it still has one."""
    exercises = {event.exercise for event in events}
    for exercise in client.status()["exercises"]:
        if exercise["id"] in exercises:
            with suppress(Refusal), TemporaryDirectory() as copy:
                Path(copy, "lab.toml").write_bytes(client.lab_files(exercise["lab"])["lab.toml"])
                return Lab.load(Path(copy)).spec
    return None

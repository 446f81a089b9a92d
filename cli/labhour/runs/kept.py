"""The sessions that ran on this machine with no class. The oldest make room for new ones."""

import json
import time
from pathlib import Path

from pydantic import BaseModel

from labhour.config import login_file
from labhour_core.errors import Unchecked
from labhour_core.limits import OFFLINE_SESSIONS, OFFLINE_SESSIONS_BYTES
from labhour_core.transcripts.recording import Recording


class KeptSession(BaseModel):
    """The seed is beside the recording, so that no transcript or saved file has it."""

    task: str
    seed: str
    lab_sha256: str
    recording: Recording


def keep(session: KeptSession) -> None:
    _folder().mkdir(0o700, parents=True, exist_ok=True)
    draft = _file(session.recording.session).with_suffix(".part")
    try:
        draft.write_bytes(json.dumps(session.model_dump()).encode())
        draft.replace(draft.with_suffix(".json"))
    finally:
        draft.unlink(missing_ok=True)
    room = OFFLINE_SESSIONS_BYTES
    for place, (_, size, file) in enumerate(_newest_first()):
        room -= size
        if place and (place >= OFFLINE_SESSIONS or room < 0):
            file.unlink(missing_ok=True)


def read_kept(session: str) -> KeptSession | None:
    if not (file := _file(session)).is_file():
        return None
    try:
        return KeptSession.model_validate(json.loads(file.read_bytes()))
    except ValueError:
        raise Unchecked("invalid_recording", f"{file} is damaged. Run that task again.", str(file)) from None


def kept_ages() -> dict[str, float]:
    """Each id, and how many milliseconds ago it ended."""
    return {file.stem: (time.time() - at) * 1000 for at, _, file in _newest_first()}


def _newest_first() -> list[tuple[float, int, Path]]:
    found = []
    for file in _folder().glob("?" * 32 + ".json"):
        try:
            facts = file.stat()
        except FileNotFoundError:  # Another terminal has just made room.
            continue
        found.append((facts.st_mtime, facts.st_size, file))
    return sorted(found, reverse=True)


def _folder() -> Path:
    return login_file().with_name("sessions")


def _file(session: str) -> Path:
    return _folder() / f"{session}.json"

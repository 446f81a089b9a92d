"""Getting a session's recording, from the class or from a file, and saving one."""

import json
from contextlib import closing
from pathlib import Path

from pydantic import ValidationError

from labhour.client import Client
from labhour.runs.kept import read_kept
from labhour.runs.naming import any_session
from labhour_core.errors import Unchecked
from labhour_core.inputs.text import decode
from labhour_core.limits import MIB, RECORDING_BYTES
from labhour_core.transcripts.recording import Recording

SOURCE_HELP = "a session's id, its start, `last`, or a file from `labhour replay --save`"


def read_recording(source: str) -> Recording:
    """`source` is a file that `labhour replay --save` wrote, or else names a session."""
    if Path(source).is_file():
        return _from_file(Path(source))
    session = any_session(source)
    if kept := read_kept(session):
        return kept.recording
    with closing(Client.signed_in()) as client:
        return fetch_recording(client, session)


def fetch_recording(client: Client, session: str) -> Recording:
    return Recording.model_validate(json.loads(b"".join(client.download("sessions", session, "recording"))))


def save_recording(recording: Recording, file: Path) -> None:
    """Without whose it is, since it may become a handout. A step a line, so that two can be diffed."""
    head = recording.model_dump(exclude={"session", "student", "steps"})
    steps = ",\n".join(json.dumps(step.model_dump()) for step in recording.steps)
    text = f'{json.dumps(head)[:-1]}, "steps": [\n{steps}\n]}}\n'
    # Its tools' address holds the session's id, and is all that it takes to call them.
    file.write_bytes(text.replace(recording.session or "\0", "0" * len(recording.session)).encode())


def _from_file(file: Path) -> Recording:
    if file.stat().st_size > RECORDING_BYTES:
        raise Unchecked("file_too_large", f"{file} is larger than {RECORDING_BYTES // MIB} MiB.", str(file))
    try:
        return Recording.model_validate(json.loads(decode(file.read_bytes(), str(file))))
    except ValidationError as error:
        place = ".".join(map(str, error.errors()[0]["loc"])) or "the whole"
        cause = f"{place}: {error.errors()[0]['msg']}"
    except (ValueError, RecursionError) as error:
        cause = f"it is not JSON: {error}"
    message = f"{file} is not a recording as `labhour replay --save` writes one ({cause})."
    raise Unchecked("invalid_recording", message, str(file))

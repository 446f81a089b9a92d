"""Today's exercise, from the exercise.json that `labhour start` wrote.

`labhour gate envelope` runs on this module alone. It does without pathlib and pydantic, to start quickly.
"""

# ruff: noqa: PTH100, PTH109, PTH118, PTH120

import os
from typing import Any, NamedTuple

from labhour_core.course.envelope import LIMITS, Bands
from labhour_core.errors import Unchecked
from labhour_core.inputs.files import read_doc, read_file
from labhour_core.inputs.jsonio import is_integer
from labhour_core.labs.defaults import read_built_in, teaching_lab

_LEVELS = 3  # A packet's deepest file is as in broken/one/report.json.


class Today(NamedTuple):
    exercise_id: str
    lab: str | None
    policy: dict[str, Any]
    folder: str


def _invalid(where: str, why: str) -> Unchecked:
    return Unchecked("invalid_exercise_file", f"{where}: {why}.", where)


def read_today(near: str | os.PathLike[str]) -> Today | None:
    """The exercise.json beside or just above a file or folder, or else in the working folder."""
    folders = [os.path.abspath(near)]
    for _ in range(_LEVELS):
        folders.append(os.path.dirname(folders[-1]))
    paths = (os.path.join(folder, "exercise.json") for folder in [*folders, os.getcwd()])
    path = next(filter(os.path.isfile, paths), None)
    if path is None:
        return None
    said = read_doc(read_file(path), path).value
    if not isinstance(said, dict) or not isinstance(said.get("exercise_id"), str):
        raise _invalid(path, "it must be an object with an exercise_id")
    if not isinstance(said.get("policy", {}), dict) or not isinstance(said.get("lab", ""), str):
        raise _invalid(path, "policy must be an object, and lab a name")
    return Today(said["exercise_id"], said.get("lab"), said.get("policy", {}), os.path.dirname(path))


def envelope_bands(today: Today | None) -> Bands:
    """Today's bands, or else those of the lab that teaches envelopes."""
    bands = today.policy.get("bands", {}) if today else {}
    if today and not (isinstance(bands, dict) and all(map(_is_band, bands.values()))):
        raise _invalid(os.path.join(today.folder, "exercise.json"), "each band must be [least, greatest]")
    if all(key in bands for key in LIMITS):
        return dict(bands)
    return dict(read_built_in(teaching_lab("envelope"), "lab.toml")["policy"]["bands"] | bands)


def _is_band(band: Any) -> bool:
    return isinstance(band, list) and len(band) == 2 and all(map(is_integer, band))

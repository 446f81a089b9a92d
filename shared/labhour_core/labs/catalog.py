"""Finding labs on disk and reading their files."""

import hashlib
import json
import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import labhour_labs
from labhour_core.course.policy import Policy
from labhour_core.errors import Refusal, Unchecked
from labhour_core.inputs.files import json_object, read_doc
from labhour_core.inputs.tables import parse_toml, validated
from labhour_core.inputs.text import decode
from labhour_core.labs.lab import LabFile

BUILT_IN = Path(labhour_labs.__file__).parent
LAB_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,39}")


@dataclass(frozen=True)
class Lab:
    """A lab's folder. Students get `lab.toml`, its schemas, `handout.md` and `starter/`, and no more."""

    name: str
    folder: Path
    spec: LabFile

    @classmethod
    def load(cls, folder: Path) -> "Lab":
        try:
            text = (folder / "lab.toml").read_bytes()
        except OSError as error:
            raise Refusal("invalid_lab", f"{folder.name}/lab.toml cannot be read: {error}") from None
        return Lab(folder.name, folder, read_spec(folder.name, text, lambda: read_files(folder)))

    @property
    def is_world(self) -> bool:
        return self.spec.is_world

    def files(self, under: str = "") -> dict[str, bytes]:
        """The files below one of the lab's folders, by their path from there. Links are not followed."""
        return read_files(self.folder, under)

    def public_files(self) -> dict[str, bytes]:
        files = self.files()
        schemas = [tool["parameters"] for _, tool in _naming_files(_table(self.name, files.get("lab.toml")))]
        return {
            name: data
            for name, data in files.items()
            if name in ("lab.toml", "handout.md", *schemas) or name.startswith("starter/")
        }

    def starter_files(self) -> dict[str, bytes]:
        """What a student's folder begins with."""
        files = {
            name.removeprefix("starter/"): data
            for name, data in self.files().items()
            if name == "handout.md" or name.startswith("starter/")
        }
        return files | kit_for(files)

    def exercise_files(self, exercise_id: str, policy: Policy) -> dict[str, bytes]:
        """exercise.json, and envelope.json unless writing one is the lesson."""
        values = {
            "exercise.json": {"exercise_id": exercise_id, "lab": self.name, "policy": policy.model_dump()}
        }
        if self.spec.envelope.write:
            values["envelope.json"] = self.spec.envelope.under(exercise_id, policy)
        return {name: (json.dumps(value, indent=2) + "\n").encode() for name, value in values.items()}

    def sha256(self) -> str:
        return hashlib.sha256(joined(self.files())).hexdigest()


def kit_for(files: Mapping[str, bytes]) -> dict[str, bytes]:
    """labkit.py, if a program or a notebook names it and the files have none of their own."""
    named = any(name.endswith((".py", ".ipynb")) and b"labkit" in data for name, data in files.items())
    return {"labkit.py": (BUILT_IN / "labkit.py").read_bytes()} if named and "labkit.py" not in files else {}


def read_spec(lab: str, data: bytes | None, files: Callable[[], Mapping[str, bytes]]) -> LabFile:
    """lab.toml, with each schema that it names by its path read from the lab's `files`."""
    where, table = f"{lab}/lab.toml", _table(lab, data)
    for index, tool in _naming_files(table):
        path, key = tool["parameters"], f"{where}: tools[{index}].parameters"
        if path.startswith("private/"):
            raise Refusal("invalid_lab", f"{key}: students get this file, so keep it outside private/.")
        if (schema := files().get(path)) is None:
            raise Refusal("invalid_lab", f"{key}: {path} is missing. Give its path from lab.toml's folder.")
        try:
            tool["parameters"] = read_doc(schema, path, json_object).value
        except Unchecked as cause:
            raise Refusal("invalid_lab", f"{key}: {cause.message}") from None
    return validated(LabFile, table, "invalid_lab", where)


def _naming_files(table: dict[str, Any]) -> list[tuple[int, dict[str, Any]]]:
    tools = enumerate(table["tools"]) if isinstance(table.get("tools"), list) else ()
    return [
        (at, tool) for at, tool in tools if isinstance(tool, dict) and type(tool.get("parameters")) is str
    ]


def _table(lab: str, data: bytes | None) -> dict[str, Any]:
    where = f"{lab}/lab.toml"
    if data is None:
        raise Refusal("invalid_lab", f"{where} is missing, or is a link.")
    try:
        text = decode(data, where)
    except Unchecked as error:
        raise Refusal("invalid_lab", f"{where} cannot be read: {error}") from None
    return parse_toml(text, "invalid_lab", where)


def is_litter(name: str) -> bool:
    return name.startswith(".") or name == "__pycache__"


def read_files(folder: Path, under: str = "") -> dict[str, bytes]:
    top = folder / under
    found = {}
    for path in sorted(top.rglob("*")):
        name = path.relative_to(top)
        wanted = path.is_file() and not any(map(is_litter, name.parts))
        if wanted and path.resolve() == folder.resolve() / under / name:
            found[name.as_posix()] = path.read_bytes()
    return found


def joined(files: Mapping[str, bytes]) -> bytes:
    """A lab as one string of bytes, whose SHA-256 names that version of it."""
    return b"".join(os.fsencode(f"{name}\0{len(data)}\0") + data for name, data in sorted(files.items()))


@lru_cache(maxsize=256)
def _paths(root: Path, name: str) -> tuple[Path, Path]:
    """Every model call looks at its lab, and joining paths takes longer than the looking."""
    return root / name, root / name / "lab.toml"


class Catalog:
    """The labs in some folders, then the built-in ones. An edited `lab.toml` is read again at once."""

    def __init__(self, *folders: Path | None) -> None:
        self._roots = [*(folder for folder in folders if folder), BUILT_IN]
        self._loaded: dict[Path, tuple[tuple[int, int], Lab]] = {}

    def names(self) -> list[str]:
        found = {path.parent.name for root in self._roots for path in root.glob("*/lab.toml")}
        return sorted(filter(LAB_NAME.fullmatch, found))

    def get(self, name: str) -> Lab:
        folder, stamp = self.find(name)
        cached = self._loaded.get(folder)
        if cached is None or cached[0] != stamp:
            cached = self._loaded[folder] = (stamp, Lab.load(folder))
        return cached[1]

    def find(self, name: str) -> tuple[Path, tuple[int, int]]:
        """The lab's folder, and a value that changes with its lab.toml."""
        for root in self._roots if LAB_NAME.fullmatch(name) else ():
            folder, toml = _paths(root, name)
            with suppress(OSError):
                stat = toml.stat()
                return folder, (stat.st_mtime_ns, stat.st_size)
        raise Refusal("unknown_lab", f"No lab is named {name!r}. There are: {', '.join(self.names())}.", 404)

"""Finding labs on disk and reading their files."""

import hashlib
import json
import re
from dataclasses import dataclass
from pathlib import Path

import labhour_labs
from labhour_core.errors import Refusal, Unchecked
from labhour_core.lab import LabFile
from labhour_core.models import parse_toml, validated
from labhour_core.policy import Policy
from labhour_core.text import decode

BUILT_IN = Path(labhour_labs.__file__).parent
LAB_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,39}")
_IMPORTS_KIT = re.compile(rb"^\s*(import|from) labkit\b", re.MULTILINE)


@dataclass(frozen=True)
class Lab:
    """A lab's folder. Students get `lab.toml`, `handout.md` and `starter/`; all else is private."""

    name: str
    folder: Path
    spec: LabFile

    @classmethod
    def load(cls, folder: Path) -> "Lab":
        where = f"{folder.name}/lab.toml"
        try:
            text = decode((folder / "lab.toml").read_bytes(), where)
        except (OSError, Unchecked) as error:
            raise Refusal("invalid_lab", f"{where} cannot be read: {error}") from None
        spec = validated(LabFile, parse_toml(text, "invalid_lab", where), "invalid_lab", where)
        return cls(folder.name, folder, spec)

    @property
    def is_world(self) -> bool:
        return self.spec.is_world

    def files(self, under: str = "") -> dict[str, bytes]:
        """The files below one of the lab's folders, by their path from there. Links are not followed."""
        top = self.folder / under
        found = {}
        for path in sorted(top.rglob("*")):
            name = path.relative_to(top)
            litter = any(part.startswith(".") or part == "__pycache__" for part in name.parts)
            if path.is_file() and not litter and path.resolve() == self.folder.resolve() / under / name:
                found[name.as_posix()] = path.read_bytes()
        return found

    def public_files(self) -> dict[str, bytes]:
        return {
            name: data
            for name, data in self.files().items()
            if name in ("lab.toml", "handout.md") or name.startswith("starter/")
        }

    def starter_files(self) -> dict[str, bytes]:
        """What a student's folder begins with."""
        files = {name.removeprefix("starter/"): data for name, data in self.public_files().items()}
        del files["lab.toml"]
        if any(name.endswith(".py") and _IMPORTS_KIT.search(data) for name, data in files.items()):
            files.setdefault("labkit.py", (BUILT_IN / "labkit.py").read_bytes())
        return files

    def exercise_files(self, exercise_id: str, policy: Policy) -> dict[str, bytes]:
        """exercise.json, and envelope.json unless writing one is the lesson."""
        values = {
            "exercise.json": {"exercise_id": exercise_id, "lab": self.name, "policy": policy.model_dump()}
        }
        if self.spec.envelope.write:
            values["envelope.json"] = self.spec.envelope.under(exercise_id, policy)
        return {name: (json.dumps(value, indent=2) + "\n").encode() for name, value in values.items()}

    def sha256(self) -> str:
        digest = hashlib.sha256()
        for name, data in sorted(self.files().items()):
            digest.update(f"{name}\0{len(data)}\0".encode() + data)
        return digest.hexdigest()


class Catalog:
    """The labs in some folders, then the built-in ones. An edited `lab.toml` is read again at once."""

    def __init__(self, *folders: Path | None) -> None:
        self._roots = [*(folder for folder in folders if folder), BUILT_IN]
        self._loaded: dict[str, tuple[tuple[int, int], Lab]] = {}

    def names(self) -> list[str]:
        found = {path.parent.name for root in self._roots for path in root.glob("*/lab.toml")}
        return sorted(filter(LAB_NAME.fullmatch, found))

    def get(self, name: str) -> Lab:
        for root in self._roots if LAB_NAME.fullmatch(name) else ():
            path = root / name / "lab.toml"
            try:
                stat = path.stat()
            except OSError:
                continue
            stamp = (stat.st_mtime_ns, stat.st_size)
            cached = self._loaded.get(str(path))
            if cached is None or cached[0] != stamp:
                cached = self._loaded[str(path)] = (stamp, Lab.load(path.parent))
            return cached[1]
        raise Refusal("unknown_lab", f"No lab is named {name!r}. There are: {', '.join(self.names())}.", 404)

"""What a lab's `[sandbox]` table names, read and checked."""

from fnmatch import fnmatchcase
from typing import NamedTuple

from labhour_core.catalog import Lab
from labhour_core.errors import Refusal, Unchecked
from labhour_core.lab import Sandbox
from labhour_core.limits import FILE_BYTES
from labhour_core.packets import Files
from labhour_grader.code.cases import Case, read_cases


class Material(NamedTuple):
    spec: Sandbox
    starter: Files
    cases: list[Case]

    @classmethod
    def of(cls, lab: Lab) -> "Material":
        """Raises `invalid_lab` with the first mistake."""
        spec = lab.spec.sandbox
        assert spec is not None
        if not any(fnmatchcase(spec.patch, pattern) for pattern in lab.spec.packet.files):
            raise _mistake("patch", f"{spec.patch} is not among packet.files")
        files = lab.files()
        return cls(spec, _starter(spec, files), _cases(spec, files))


def module_name(path: str) -> str:
    return path.removesuffix(".py").replace("/", ".")


def _starter(spec: Sandbox, files: Files) -> Files:
    for name in spec.files:
        if f"starter/{name}" not in files:
            raise _mistake("files", f"there is no starter/{name}")
    for name in spec.tests:
        if name not in spec.files or not name.endswith(".py"):
            raise _mistake("tests", f"{name} is not a .py file among sandbox.files")
    starter = {name: files[f"starter/{name}"] for name in spec.files}
    if sum(map(len, starter.values())) > FILE_BYTES:
        raise _mistake("files", f"together they are over {FILE_BYTES:,} bytes")
    return starter


def _cases(spec: Sandbox, files: Files) -> list[Case]:
    name = spec.cases
    if name not in files:
        raise _mistake("cases", f"there is no {name}")
    if name.startswith("starter/"):
        raise _mistake("cases", f"students get {name}; move it to private/")
    if len(files[name]) > FILE_BYTES:
        raise _mistake("cases", f"{name} is over {FILE_BYTES:,} bytes")
    try:
        return read_cases(files[name], name)
    except Unchecked as error:
        raise Refusal("invalid_lab", error.message) from None


def _mistake(key: str, why: str) -> Refusal:
    return Refusal("invalid_lab", f"sandbox.{key}: {why}")

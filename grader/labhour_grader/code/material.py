"""What a lab's `[sandbox]` table names, read and checked."""

import re
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from labhour_core.errors import Refusal, Unchecked
from labhour_core.labs.catalog import Lab
from labhour_core.labs.lab import SandboxTable
from labhour_core.labs.packets import Files
from labhour_core.limits import FILE_BYTES
from labhour_grader.code.cases import Case, read_cases


class Material(NamedTuple):
    spec: SandboxTable
    starter: Files
    cases: list[Case]
    hidden_tests: Files
    """By their paths below private/, which are their places beside the starter's files."""

    @classmethod
    def of(cls, lab: Lab) -> "Material":
        """Raises `invalid_lab` with the first mistake."""
        spec = lab.spec.sandbox
        assert spec is not None
        if not any(fnmatchcase(spec.patch, pattern) for pattern in lab.spec.packet.files):
            raise _mistake("patch", f"{spec.patch} is not among packet.files")
        files = lab.files()
        return cls(spec, _starter(spec, files), _cases(spec, files), _hidden_tests(spec, files))


def task_for(tests: Files) -> dict[str, Any]:
    """unittest starts several times sooner, so pytest is used only for tests that need it."""
    if any(map(_is_for_pytest, tests.values())):
        return {"pytest": list(tests)}
    return {"tests": [name.removesuffix(".py").replace("/", ".") for name in tests]}


def _is_for_pytest(source: bytes) -> bool:
    own_style = rb"^(\s*(import|from) pytest\b|(async )?def test|class Test\w*(\(\))?:)"
    return bool(re.search(own_style, source, re.MULTILINE))


def _starter(spec: SandboxTable, files: Files) -> Files:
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


def _cases(spec: SandboxTable, files: Files) -> list[Case]:
    name = spec.cases
    if name not in files and spec.hidden_tests and "cases" not in spec.model_fields_set:
        return []
    if name not in files:
        raise _mistake("cases", f"there is no {name}")
    if name.startswith("starter/"):
        raise _mistake("cases", f"students get {name}; move it to private/")
    if len(files[name]) > FILE_BYTES:
        raise _mistake("cases", f"{name} is over {FILE_BYTES:,} bytes")
    try:
        cases = read_cases(files[name], name)
    except Unchecked as error:
        raise Refusal("invalid_lab", error.message) from None
    usual = {"tolerance": spec.tolerance}
    return [case.model_copy(update=usual) if case.tolerance is None else case for case in cases]


def _hidden_tests(spec: SandboxTable, files: Files) -> Files:
    for name in spec.hidden_tests:
        if not name.startswith("private/") or not name.endswith(".py"):
            raise _mistake("hidden_tests", f"{name} is not a .py file under private/")
        if name not in files:
            raise _mistake("hidden_tests", f"there is no {name}")
        if name.removeprefix("private/") in spec.files:
            raise _mistake("hidden_tests", f"{name} would replace the starter's file of that name")
        try:
            compile(files[name], name, "exec")
        except (SyntaxError, ValueError) as error:
            raise _mistake("hidden_tests", f"{name} is not Python: {error}") from None
    if sum(len(files[name]) for name in spec.hidden_tests) > FILE_BYTES:
        raise _mistake("hidden_tests", f"together they are over {FILE_BYTES:,} bytes")
    return {name.removeprefix("private/"): files[name] for name in spec.hidden_tests}


def _mistake(key: str, why: str) -> Refusal:
    return Refusal("invalid_lab", f"sandbox.{key}: {why}")

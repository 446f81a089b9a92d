"""The packages in the sandbox: what a lab needs of them, and what a student is told of one that is absent."""

import re
from collections.abc import Collection
from pathlib import Path

from labhour_core.errors import Refusal
from labhour_core.inputs.text import clip, printable
from labhour_core.labs.catalog import Lab
from labhour_core.results.verdict import Finding
from labhour_sandbox import protocol


def import_finding(module: str, where: str, socket: Path) -> Finding:
    installed = protocol.installed(socket)
    if installed is None:
        raise protocol.Unavailable("it stopped during the job")
    there = ", ".join(["the standard library", *installed.packages])
    message = (
        f"The sandbox has no module named {clip(printable(module), 80)}. It has your own files, {there}."
    )
    return Finding("import_missing", where, message)


def provided(socket: Path) -> list[str] | None:
    """Every name by which a lab may need something that the sandbox has. None if no sandbox answers."""
    installed = protocol.installed(socket)
    return None if installed is None else sorted(set(map(_plain, [*installed.packages, *installed.modules])))


def require_packages(lab: Lab, socket: Path) -> None:
    if lab.spec.all_needs:
        there = provided(socket)
        if there is None:
            raise protocol.Unavailable("it is not running")
        require_among(lab, there)


def require_among(lab: Lab, there: Collection[str]) -> None:
    """`there` is what `provided` gave."""
    if absent := " ".join(name for name in lab.spec.all_needs if _plain(name) not in there):
        message = (
            f"The lab {lab.name} needs packages that the sandbox does not have: {absent}. Add them with "
            f'`make up LABHOUR_SANDBOX_PACKAGES="{absent}"`, keeping any that you added before. '
            "Without containers, install them beside labhour and restart it."
        )
        raise Refusal("packages_missing", message, 409)


def _plain(name: str) -> str:
    """As PyPI compares names."""
    return re.sub(r"[-_.]+", "-", name).lower()

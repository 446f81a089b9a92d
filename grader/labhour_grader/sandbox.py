"""The grader's side of the sandbox. Only this knows where that is."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from labhour_core.errors import Refusal
from labhour_core.inputs.text import clip, printable
from labhour_core.labs.catalog import Lab
from labhour_core.results.verdict import Finding
from labhour_sandbox import protocol


class Sandbox:
    def __init__(self, socket: Path | None) -> None:
        """With None, the class has no sandbox."""
        self._socket = socket
        self.exists = socket is not None

    def is_up(self) -> bool:
        return self.provided() is not None

    def run(
        self,
        files: Mapping[str, bytes],
        task: dict[str, Any],
        seconds: float,
        lane: protocol.Lane,
        *,
        alone: bool = False,
        relay: protocol.Passage | None = None,
    ) -> protocol.Result:
        """Raises `Unavailable`."""
        return protocol.run(self._path(), protocol.Job(dict(files), task, seconds, lane, alone), relay)

    def provided(self) -> list[str] | None:
        """Every name by which a lab may need something that it has. None if it does not answer."""
        installed = protocol.installed(self._socket) if self._socket else None
        return _names(installed) if installed else None

    def require_packages(self, lab: Lab) -> None:
        """Raises `Unavailable`, or `packages_missing`."""
        if lab.spec.all_needs:
            require_among(lab, _names(self._installed()))

    def import_finding(self, module: str, where: str) -> Finding:
        there = ", ".join(["the standard library", *self._installed().packages])
        message = (
            f"The sandbox has no module named {clip(printable(module), 80)}. It has your own files, {there}."
        )
        return Finding("import_missing", where, message)

    def _installed(self) -> protocol.Installed:
        if installed := protocol.installed(self._path()):
            return installed
        raise protocol.Unavailable("it is not running")

    def _path(self) -> Path:
        if self._socket is None:
            raise protocol.Unavailable("this server has none, and was not started with --trust-patches")
        return self._socket


def require_among(lab: Lab, there: Collection[str]) -> None:
    """`there` is what `provided` gave."""
    if absent := " ".join(name for name in lab.spec.all_needs if _plain(name) not in there):
        message = (
            f"The lab {lab.name} needs packages that the sandbox does not have: {absent}. Add them with "
            f'`make up LABHOUR_SANDBOX_PACKAGES="{absent}"`, keeping any that you added before. '
            "Without containers, install them beside labhour and restart it."
        )
        raise Refusal("packages_missing", message, 409)


def _names(installed: protocol.Installed) -> list[str]:
    return sorted(set(map(_plain, [*installed.packages, *installed.modules])))


def _plain(name: str) -> str:
    """As PyPI compares names."""
    return re.sub(r"[-_.]+", "-", name).lower()

"""Running a world's file, in a worker."""

import marshal
import os
import pickle
import random
import sys
from contextlib import suppress
from pathlib import Path
from types import CodeType, ModuleType

from labhour_core.inputs.text import decode
from labhour_core.limits import KIB
from labhour_episodes.authoring.mistake import Mistake
from labhour_episodes.authoring.world import World
from labhour_episodes.host.values import WORLD_FILE

_SMALL_BYTES = 256 * KIB


class Loaded:
    """One run of a world's file."""

    def __init__(self, code: CodeType) -> None:
        self._module = sys.modules["world"] = ModuleType("world")
        self._module.__file__ = code.co_filename
        random.seed(0)
        exec(code, vars(self._module))
        found = [value for value in vars(self._module).values() if isinstance(value, World)]
        if not found:
            raise Mistake("The file makes no world. Begin with: world = World()")
        self.world = found[0]
        if not (self.world.single or self.world.questions):
            raise Mistake("The world has no task. Put @world.task above a function.")
        self._at_first = self._data()
        self.size = len(self._at_first)
        """Of the lists, sets and dicts that the file keeps at its top level, in bytes."""

    def is_unchanged(self) -> bool:
        return self._data() == self._at_first

    def _data(self) -> bytes:
        pieces = []
        for name, value in vars(self._module).items():
            if isinstance(value, dict | list | set) and not name.startswith("__"):
                with suppress(pickle.PicklingError, AttributeError, TypeError):
                    pieces.append(_written(value))
        return b"".join(pieces)


def _written(value: object) -> bytes:
    """marshal is far quicker, and its version 2 gives equal data equal bytes. It takes only plain data."""
    try:
        return marshal.dumps(value, 2)  # type: ignore[arg-type]
    except ValueError:
        return pickle.dumps(value, pickle.HIGHEST_PROTOCOL)


class WorldFile:
    """Each episode gets its own run of the file, so that not even a global variable is shared.

    A file that loads much data would cost too much time and memory that way. Its run is kept for the next
    episode, unless a task has changed the data.
    """

    def __init__(self, folder: Path) -> None:
        path = folder / WORLD_FILE
        if not path.is_file():
            raise Mistake(f"A lab needs either {WORLD_FILE}, or [packet] and [[checks]] in its lab.toml.")
        self._private = path.parent
        self._code = compile(decode(path.read_bytes(), WORLD_FILE), str(path), "exec", dont_inherit=True)
        self._kept: Loaded | None = None

    def enter(self) -> None:
        """Let the world open and import the files that lie beside it."""
        if sys.path[0] != str(self._private):
            _forget_modules()
            sys.path[0] = str(self._private)
        os.chdir(self._private)

    def load(self) -> Loaded:
        if self._kept is not None:
            return self._kept
        _forget_modules()
        return Loaded(self._code)

    def keep(self, loaded: Loaded) -> bool:
        """Call when a task has been set up. Says whether the run is shared from now on."""
        self._kept = loaded if loaded.size > _SMALL_BYTES and loaded.is_unchanged() else None
        return self._kept is not None


def _forget_modules() -> None:
    """Those that were imported from beside a world. The worker keeps `sys.path[0]` for that folder."""
    for path in Path(sys.path[0]).glob("*.py"):
        if getattr(sys.modules.get(path.stem), "__file__", None) == str(path):
            del sys.modules[path.stem]

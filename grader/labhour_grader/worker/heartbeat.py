"""A file by which `--health` sees, without importing the grader, that this one has just swept."""

import hashlib
import os
import tempfile
import time
from pathlib import Path

_FRESH_SECONDS = 10


def _path() -> Path:
    whose = f"{Path.cwd()} {os.environ.get('LABHOUR_REDIS_URL')}"
    return Path(
        tempfile.gettempdir(), f"labhour-grader-{hashlib.sha256(os.fsencode(whose)).hexdigest()[:12]}"
    )


def beat() -> None:
    _path().touch()


def stop() -> None:
    _path().unlink(missing_ok=True)


def is_fresh() -> bool:
    return _path().exists() and time.time() - _path().stat().st_mtime < _FRESH_SECONDS

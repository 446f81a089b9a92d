"""The folder that holds a served class."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from labhour_core.errors import Refusal
from labhour_core.inputs.text import decode
from labhour_ops.serving.host import new_instructor_key, write_private


@dataclass(frozen=True)
class ClassFolder:
    path: Path

    @property
    def class_env(self) -> Path:
        """Exists only while the class is up, so that a script can wait for it."""
        return self.path / "class.env"

    @property
    def key_file(self) -> Path:
        return self.path / "instructor.key"

    def create(self) -> None:
        if self.path.exists() and not self.path.is_dir():
            raise Refusal("not_a_folder", f"{self.path} is a file. Give --data a folder.")
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        for name in ("redis", "blobs"):
            (self.path / name).mkdir(mode=0o700, exist_ok=True)

    def key(self) -> str:
        saved = decode(self.key_file.read_bytes(), str(self.key_file)) if self.key_file.exists() else ""
        if not saved.strip():
            saved = new_instructor_key()
            write_private(self.key_file, f"{saved}\n")
        return saved.strip()

    def served_by(self) -> int | None:
        """The process that serves this folder. The lock tells, since a process id can be reused."""
        try:
            with (self.path / "serve.lock").open() as lock:
                try:
                    fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
                except BlockingIOError:
                    return int(lock.read() or 0) or None
        except (FileNotFoundError, NotADirectoryError):
            pass
        return None

    @contextmanager
    def claimed(self) -> Iterator[int]:
        """Be the only server here. Yields a second lock, to be held for as long as any child lives."""
        with (
            (self.path / "serve.lock").open("a") as lock,
            (self.path / "children.lock").open("a") as children,
        ):
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                message = f"Another `labhour serve` is using {self.path}. Stop it, or choose another --data."
                raise Refusal("already_served", message) from None
            lock.truncate(0)
            print(os.getpid(), file=lock, flush=True)
            self.class_env.unlink(missing_ok=True)
            # The children of a killed server take a moment to go, and two Redises must not share one file.
            fcntl.flock(children, fcntl.LOCK_EX)
            try:
                yield children.fileno()
            finally:
                self.class_env.unlink(missing_ok=True)

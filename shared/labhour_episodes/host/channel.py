"""Messages to and from a worker. Both ends are ours and a world is trusted, so they are pickled."""

import pickle
from typing import IO, Any, NamedTuple

import labhour_core
import labhour_episodes

OUR_CODE = (*labhour_core.__path__, *labhour_episodes.__path__)
"""The folders whose frames are left out of a world's traceback."""


class WorldJob(NamedTuple):
    kind: str
    folder: str
    stamp: int
    """When the world's file was changed."""
    task: str = ""
    seed: str | int = ""
    args: tuple[Any, ...] = ()
    moved: bool = False
    """Another worker has had the task since this one did, so what this one holds of it is stale."""

    @property
    def key(self) -> tuple[Any, ...]:
        """Of the seeded task."""
        return self.folder, self.stamp, self.task, self.seed


class WorldReply(NamedTuple):
    value: Any
    fault: str = ""
    lost: bool = False
    """The fault is the machine's, and not the lab's."""
    size: int = 0
    """Of the instance that the worker now holds for the job's key."""


def send(pipe: IO[bytes], message: WorldJob | WorldReply) -> None:
    data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    pipe.write(len(data).to_bytes(8, "big") + data)
    pipe.flush()


def receive(pipe: IO[bytes]) -> Any:
    return pickle.loads(_exactly(pipe, int.from_bytes(_exactly(pipe, 8), "big")))


def _exactly(pipe: IO[bytes], count: int) -> bytes:
    data = pipe.read(count)
    if len(data) < count:
        raise EOFError
    return data

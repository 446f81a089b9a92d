"""The address at which an agent finds its relay. Each connection is handed to the grader as it is."""

import socket
import struct
from contextlib import ExitStack, suppress
from typing import Self

from labhour_sandbox.protocol import Asker
from labhour_sandbox.sweep import read

_BACKLOG = 128


class Door:
    """All jobs share one loopback interface, so the door asks the kernel whose each connection is."""

    def __init__(self, uid: int | None) -> None:
        self._uid = uid
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=_BACKLOG)
        self._listener.setblocking(False)
        self._port = self._listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self._port}"
        self.admitted = 0
        self.had_strangers = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._listener.close()

    def fileno(self) -> int:
        return self._listener.fileno()

    def admit(self, asker: Asker) -> None:
        with ExitStack() as ours:
            callers = []
            with suppress(OSError):
                for _ in range(_BACKLOG):
                    connection, address = self._listener.accept()
                    callers.append((ours.enter_context(connection), address))
            owners = {} if self._uid is None else self._owners()
            for connection, (host, port) in callers:
                owner = owners.get(port) if host == "127.0.0.1" else None
                if owner == self._uid:
                    self.admitted += 1
                    asker.beat(connection)
                else:
                    # A socket that its owner has closed already is root's, or is gone.
                    self.had_strangers |= bool(owner)
                    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    def _owners(self) -> dict[int, int]:
        """The uid of each socket on 127.0.0.1 that is connected to this door, by its port."""
        host = b"%08X" % struct.unpack("=I", socket.inet_aton("127.0.0.1"))[0]
        rows = [line.split() for line in read("/proc/net/tcp").splitlines()[1:]]
        own = [row for row in rows if row[1].startswith(host) and row[2] == b"%s:%04X" % (host, self._port)]
        return {int(row[1][-4:], 16): int(row[7]) for row in own}

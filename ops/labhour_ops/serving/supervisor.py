"""Starts children, starts them again when they die, and stops them in order."""

import logging
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from labhour_core.errors import Refusal
from labhour_ops.serving import janitor
from labhour_ops.serving.children import Child
from labhour_web.gunicorn_conf import graceful_timeout

log = logging.getLogger("labhour.serve")

START_SECONDS = 180
STOP_SECONDS = graceful_timeout + 5
RESTART_SECONDS = 2  # the least time between two starts of one child
_TICK = 0.05


@dataclass
class _Running:
    child: Child
    process: "subprocess.Popen[bytes] | None" = None
    started: float = 0


class Supervisor:
    def __init__(self, folder: Path, children_lock: int) -> None:
        self._folder = folder
        self._tiers: list[list[_Running]] = []
        self._stop_requests = 0
        self._janitor = subprocess.Popen(
            [sys.executable, "-I", "-S", janitor.__file__],
            stdin=subprocess.PIPE,
            bufsize=0,
            env={},
            pass_fds=[children_lock],
            start_new_session=True,
        )
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            # Under nohup, a closed terminal must not end the class.
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, self._request_stop)

    def start(self, tiers: Sequence[Sequence[Child]]) -> bool:
        """Returns once all are healthy, or with False if asked to stop first."""
        deadline = time.monotonic() + START_SECONDS
        for children in tiers:
            tier = [_Running(child) for child in children]
            self._tiers.append(tier)
            for running in tier:
                self._spawn(running)
            if not all(self._becomes_healthy(running, deadline) for running in tier):
                return False
        return True

    def watch(self) -> None:
        """Returns when asked to stop."""
        everyone = [running for tier in self._tiers for running in tier]
        while not self._stop_requests:
            for running in everyone:
                if running.process and (status := running.process.poll()) is not None:
                    log.warning("died", extra={"fields": {"service": running.child.name, "status": status}})
                    self._clear(running)
                if not running.process and time.monotonic() > running.started + RESTART_SECONDS:
                    self._spawn(running)
            time.sleep(4 * _TICK)

    def stop(self) -> None:
        """Work in progress gets to finish, unless the request to stop comes a second time."""
        for tier in reversed(self._tiers):
            processes = [running.process for running in tier if running.process]
            for process in processes:
                process.terminate()
            deadline = time.monotonic() + STOP_SECONDS
            while any(process.poll() is None for process in processes):
                if self._stop_requests > 1 or time.monotonic() > deadline:
                    break
                time.sleep(_TICK)
            for running in tier:
                self._clear(running)
        self._janitor.communicate()

    def _request_stop(self, *_: object) -> None:
        self._stop_requests += 1

    def _becomes_healthy(self, running: _Running, deadline: float) -> bool:
        while not self._stop_requests:
            if running.child.is_healthy():
                return True
            if (running.process and running.process.poll() is not None) or time.monotonic() > deadline:
                message = f"{running.child.name} did not start. Its log, above, gives the cause."
                raise Refusal("start_failed", message)
            time.sleep(_TICK)
        return False

    def _spawn(self, running: _Running) -> None:
        # A group of its own keeps Ctrl-C from reaching Redis before the calls in flight have settled.
        running.process = subprocess.Popen(
            running.child.command,
            env=running.child.env,
            cwd=self._folder,
            stdin=subprocess.DEVNULL,
            stdout=sys.stderr,
            start_new_session=True,
        )
        running.started = time.monotonic()
        self._tell_janitor(f"+{running.process.pid}")
        log.info("started", extra={"fields": {"service": running.child.name, "pid": running.process.pid}})

    def _clear(self, running: _Running) -> None:
        """End the whole group: the worker of a killed gunicorn would keep the port."""
        if running.process:
            janitor.signal_group(running.process.pid, signal.SIGKILL)
            running.process.wait()
            self._tell_janitor(f"-{running.process.pid}")
            running.process = None

    def _tell_janitor(self, line: str) -> None:
        if self._janitor.stdin and self._janitor.poll() is None:
            self._janitor.stdin.write(f"{line}\n".encode())

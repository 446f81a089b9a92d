"""Between gradings: vetting labs, resuming what an edit mends, sealing transcripts, collecting blobs."""

import logging
import multiprocessing
import os
import signal
import time
from contextlib import suppress
from multiprocessing.process import BaseProcess

from labhour_core.errors import Refusal
from labhour_core.limits import UNUSED_BLOB_SECONDS
from labhour_episodes.host.pool import Worlds
from labhour_grader.episodes.referee import Referee
from labhour_grader.worker.job import surroundings
from labhour_store import Store, StoreError
from labhour_store.work.labs import Labs

log = logging.getLogger("labhour.grader")

_LOOK_SECONDS = 1
_SEAL_SECONDS = 60


class Upkeep:
    """In a process of its own, since each can take longer than the sweep may wait."""

    def __init__(self) -> None:
        self._process: BaseProcess | None = None

    def go_on(self) -> None:
        if self._process is None or not self._process.is_alive():
            self._process = multiprocessing.get_context("fork").Process(target=_keep_up, args=(os.getpid(),))
            self._process.start()

    def stop(self) -> None:
        if self._process:
            self._process.kill()
            self._process.join()


def _keep_up(parent: int) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    _, store, labs = surroundings()
    known: dict[str, str] = {}
    tried: dict[str, str] = {}
    collect_at = seal_at = time.monotonic()
    while os.getppid() == parent:
        with suppress(StoreError, Refusal, OSError):
            was, known = known, labs.faults()
            for lab, fault in known.items() - was.items():
                log.warning(fault, extra={"fields": {"lab": lab}})
            _resume_mended(store, labs, tried)
            if time.monotonic() >= seal_at:
                seal_at = time.monotonic() + _SEAL_SECONDS
                store.transcripts.seal()
            if time.monotonic() >= collect_at:
                collect_at += UNUSED_BLOB_SECONDS
                store.blobs.collect()
        time.sleep(_LOOK_SECONDS)


def _resume_mended(store: Store, labs: Labs, tried: dict[str, str]) -> None:
    """`tried` has the version of its lab under which each attempt was last looked at."""
    waiting = store.submissions.some(store.attempts.awaiting_edit())
    versions = {one: labs.get(store.exercises.get(one).lab).sha256() for one in {w.exercise for w in waiting}}
    with Worlds() as worlds:
        for one in waiting:
            if tried.get(one.id) != versions[one.exercise]:
                Referee(store, labs, worlds).resume(store.attempts.get(one.id))
                tried[one.id] = versions[one.exercise]

"""The grader service: a few RQ workers, kept alive, and the sweep that finds lost jobs."""

import gc
import logging
import logging.config
import multiprocessing
import secrets
import signal
import threading
from collections import Counter
from contextlib import suppress
from multiprocessing.process import BaseProcess

from rq import SimpleWorker, Worker
from rq.serializers import JSONSerializer

from labhour_core import logs
from labhour_core.errors import Refusal
from labhour_episodes.attempt import Regrade
from labhour_grader.checking.grading import lab_mistakes
from labhour_grader.copies import given_lines
from labhour_grader.sandbox import Sandbox
from labhour_grader.worker import heartbeat
from labhour_grader.worker.job import surroundings
from labhour_grader.worker.overdue import end_overdue
from labhour_grader.worker.upkeep import Upkeep
from labhour_store import StoreError, as_refusal
from labhour_store.work.grading import Lane, SandboxState

log = logging.getLogger("labhour.grader")

# More than a laptop's share of cores, since a worker that waits for the sandbox uses none.
WORKERS: dict[Lane, int] = {"quick": 4, "slow": 2, "agent": 8}
_SWEEP_SECONDS = 1
# How long a slow patch lets quick work go first.
_GIVE_WAY_SECONDS = 30


class _Worker(Worker):
    def subscribe(self) -> None:
        """Nothing sends RQ's remote commands, and the thread that listens for them holds up a stop."""


class _AgentWorker(SimpleWorker, _Worker):
    """Runs its jobs without forking."""


def serve() -> None:
    logging.config.dictConfig(logs.CONFIG)
    stopping = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.set())
    name, trouble = secrets.token_hex(4), ""
    workers: dict[BaseProcess, Lane] = {}
    _preload()
    upkeep = Upkeep()
    while not stopping.is_set():
        workers = {worker: lane for worker, lane in workers.items() if worker.is_alive()}
        was, trouble = trouble, _sweep(name)
        if trouble and trouble != was:
            log.warning(trouble)
        if not trouble:
            workers |= {_start_worker(lane): lane for lane in _wanted(Counter(workers.values()))}
            heartbeat.beat()
            upkeep.go_on()
        stopping.wait(_SWEEP_SECONDS)
    upkeep.stop()
    for worker in workers:
        worker.terminate()  # RQ lets the job in hand finish
    for worker in workers:
        worker.join()


def _preload() -> None:
    """What is loaded here need not be loaded again in each job's fork."""
    for lab in surroundings()[2].read_ahead():
        with suppress(Refusal):
            lab_mistakes(lab)  # imports its gates and compiles its schemas
            if lab.spec.packet.files:
                given_lines(lab)
    gc.freeze()


def _sweep(name: str) -> str:
    """What is wrong, or an empty string."""
    settings, store, _ = surroundings()
    packages = Sandbox(settings.sandbox_socket).provided()
    sandbox: SandboxState = (
        "none" if settings.sandbox_socket is None else "down" if packages is None else "up"
    )
    try:
        store.check()
        if packages is not None:
            store.grading.note_packages(packages)
        for waiting in store.attempts.awaiting_sandbox() if sandbox == "up" else ():
            store.attempts.advance(waiting, Regrade())
        end_overdue(store)
        store.grading.sweep(name, sandbox)
    except StoreError as error:
        return as_refusal(error).message
    except Refusal as refusal:
        return refusal.message
    return ""


def _wanted(alive: Counter[Lane]) -> list[Lane]:
    """Quick workers are always there. The others are started for their work, and leave when it is done."""
    grading = surroundings()[1].grading
    try:
        waiting = {lane: queue.count for lane, queue in grading.queues.items()}
        gives_way = waiting["quick"] and grading.longest_wait("slow") < _GIVE_WAY_SECONDS
    except StoreError:
        return []
    needed = waiting | {"quick": WORKERS["quick"], "slow": 0 if gives_way else waiting["slow"]}
    return [lane for lane, most in WORKERS.items() for _ in range(min(needed[lane], most - alive[lane]))]


def _start_worker(lane: Lane) -> BaseProcess:
    worker = multiprocessing.get_context("fork").Process(target=_work, args=(lane,))
    worker.start()
    return worker


def _work(lane: Lane) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    queue = surroundings()[1].grading.queues[lane]
    # RQ blocks for worker_ttl less 15 seconds at a time, so this one notices a lost connection soon.
    kind = _AgentWorker if lane == "agent" else _Worker
    worker = kind([queue], connection=queue.connection, serializer=JSONSerializer, worker_ttl=20)
    worker.work(burst=lane != "quick", max_jobs=1 if lane == "slow" else None, logging_level="WARNING")

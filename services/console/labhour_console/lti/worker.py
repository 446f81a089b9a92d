"""The RQ worker that talks to the LMS. The console runs it as a child, and only for a class that has one.

It is the console's and not the grader's, since a grader has no way out to the network, and no LABHOUR_KEY.
"""

import logging
import logging.config
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from functools import cache

from labhour_console.course import Course
from labhour_console.lti.people import sync_roster
from labhour_console.lti.scores import send_scores
from labhour_core import logs
from labhour_core.course.rehearsal import is_simulated
from labhour_core.errors import Refusal
from labhour_core.settings import Settings
from labhour_grader.checking.grading import lab_mistakes
from labhour_store import Store, StoreError
from labhour_store.people.lms import ROSTER
from labhour_store.work.labs import Labs

log = logging.getLogger("labhour.lms")

_MODULE = "labhour_console.lti.worker"
_LOOK_SECONDS = 2
_ALL_SECONDS = 600
"""How often every exercise is compared, whatever the ledger says."""
_JOB_SECONDS = 1800
_SYNC_MS = {"good": 60 * 60_000, "failed": 5 * 60_000}


def keep_running(store: Store) -> None:
    """The console's side. The child ends when its standard input does, however the console dies."""
    while True:
        time.sleep(_LOOK_SECONDS)
        with suppress(StoreError, OSError):
            if store.lms.course():
                with subprocess.Popen([sys.executable, "-P", "-m", _MODULE], stdin=subprocess.PIPE) as child:
                    child.wait()


def attend_to(course: Course, exercise_id: str) -> None:
    store = course.store
    if (ours := store.lms.course()) is None:
        return
    if exercise_id == ROSTER:
        sync = sync_roster(course)
        store.lms.look_at([ROSTER], sync.at + _SYNC_MS["failed" if sync.trouble else "good"])
    elif (exercise := store.exercises.find(exercise_id)) and not is_simulated(exercise):
        send_scores(course, ours, exercise)


def job(exercise_id: str) -> None:
    attend_to(_course(), exercise_id)


@cache
def _course() -> Course:
    settings = Settings.from_env()
    store = Store.open(settings)
    return Course(settings, store, Labs(store, settings.labs, lab_mistakes))


def _work(store: Store) -> None:
    from rq import SimpleWorker
    from rq.serializers import JSONSerializer

    class Worker(SimpleWorker):
        def subscribe(self) -> None:
            """Nothing sends RQ's remote commands."""

        def _install_signal_handlers(self) -> None:
            """It may die at any moment, so it need not put off a stop."""

    queue, seen, compared = store.lms.queue, None, time.monotonic()
    while store.lms.course():
        if time.monotonic() - compared > _ALL_SECONDS:
            seen, compared = None, time.monotonic()
        if seen is None:
            last = store.lms.last_sync()
            store.lms.look_at([ROSTER], last.at + _SYNC_MS["good"] if last else 0)
        changed, seen = store.lms.changed_since(seen)
        store.lms.look_at(changed)
        store.lms.enqueue_due(f"{_MODULE}.job", _JOB_SECONDS)
        if queue.count:
            worker = Worker([queue], connection=queue.connection, serializer=JSONSerializer)
            worker.work(burst=True, logging_level="WARNING")
        else:
            time.sleep(1)


def _end_with_console() -> None:
    os.read(0, 1)
    os._exit(0)


if __name__ == "__main__":
    logging.config.dictConfig(logs.CONFIG)
    threading.Thread(target=_end_with_console, daemon=True).start()
    try:
        _course().store.check()
        _work(_course().store)
    except (StoreError, Refusal):
        log.warning("the store is away, so scores for the LMS wait")

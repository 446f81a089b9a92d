"""Settling the leases of any proxy that died, and noting the outages of this one."""

import logging
from typing import NoReturn

import gevent

from labhour_store import Store, StoreError

log = logging.getLogger(__name__)

_EVERY_SECONDS = 0.5


class Reaper:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.was_away = True
        """This proxy has started, or has lost Redis, since it last said so."""

    def check_health(self) -> None:
        self._store.check()
        self._note_return()

    def run(self) -> NoReturn:
        """An outage is logged once."""
        failing = False
        while True:
            try:
                self._store.calls.reap()
                self._note_return()
            except StoreError as error:
                if not failing:
                    log.warning("cannot reap leases", extra={"fields": {"cause": type(error).__name__}})
                failing = self.was_away = True
            else:
                failing = False
            gevent.sleep(_EVERY_SECONDS)

    def _note_return(self) -> None:
        if self.was_away:
            self._store.episodes.note_outage()
            self.was_away = False

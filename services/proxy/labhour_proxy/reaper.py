"""Settling the leases of any proxy that died."""

import logging
from typing import NoReturn

import gevent

from labhour_store import Store, StoreError

log = logging.getLogger(__name__)

_EVERY_SECONDS = 0.5


def reap_for_ever(store: Store) -> NoReturn:
    """An outage is logged once."""
    failing = False
    while True:
        try:
            store.calls.reap()
        except StoreError as error:
            if not failing:
                log.warning("cannot reap leases", extra={"fields": {"cause": type(error).__name__}})
            failing = True
        else:
            failing = False
        gevent.sleep(_EVERY_SECONDS)

"""Ending the laptops' attempts whose time to finish has passed."""

from labhour_episodes.attempt import Ended, Hindered
from labhour_store import Store

_STILL_AT_WORK_MS = 300_000


def end_overdue(store: Store) -> None:
    """One that was left is graded as it stands. One still at work may have been slowed by the class."""
    for attempt in map(store.attempts.get, store.attempts.overdue()):
        events = store.ledger.trail_backwards(attempt.exercise, attempt.student)
        latest = next((event.at_ms for event in events if event.attempt == attempt.id), 0)
        if latest >= (attempt.finish_by or 0) - _STILL_AT_WORK_MS:
            store.attempts.advance(attempt.id, Hindered())
        store.attempts.advance(attempt.id, Ended())

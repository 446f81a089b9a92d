"""Noting that the stack was away, so that an episode which it let down is an `error` and not a low score."""

from contextlib import suppress

from flask import Flask, Response

from labhour_store import Store, StoreError, as_refusal
from labhour_tools.routes import refusal_reply


def note_own_outages(app: Flask, store: Store) -> None:
    """This server's start, and each time that it reaches Redis again."""
    was_away = True

    @app.before_request
    def note_return() -> None:
        nonlocal was_away
        with suppress(StoreError):
            if was_away:
                store.episodes.note_outage()
                was_away = False

    @app.errorhandler(StoreError)
    def store_is_away(error: StoreError) -> Response:
        nonlocal was_away
        was_away = True
        return refusal_reply(as_refusal(error))

"""The class's tool server."""

from contextlib import suppress
from functools import partial

from flask import Flask, Response

from labhour_core.catalog import Catalog
from labhour_core.errors import Refusal
from labhour_core.settings import Settings
from labhour_store import Store, StoreError, as_refusal
from labhour_store.labs import Labs
from labhour_tools.routes import Scope, refusal_reply, session_in_path, tools_app
from labhour_web.pace import pace_requests


def create_app(settings: Settings | None = None) -> Flask:
    settings = settings or Settings.from_env()
    store = Store.open(settings)
    catalog = Labs(store, settings.labs)
    built_in = Catalog()

    def scope_of(session_id: str | None) -> Scope:
        if session_id:
            lab = catalog.get(store.sessions.admit_tool_call(session_id))
            return Scope([lab], partial(store.sessions.record_tool_call, session_id))
        # An instructor's own lab stays unseen until it opens, and one that is broken stops no other.
        labs = []
        for name in store.exercises.open_labs():
            with suppress(Refusal):
                labs.append(catalog.get(name))
        return Scope([*labs, *map(built_in.get, built_in.names())])

    app = tools_app(scope_of, store.check)
    pace_requests(app, lambda: store.lanes.of_session(named) if (named := session_in_path()) else None)

    @app.errorhandler(StoreError)
    def store_is_away(error: StoreError) -> Response:
        return refusal_reply(as_refusal(error))

    return app

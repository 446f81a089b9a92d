"""The class's tool server."""

import math
from contextlib import suppress
from functools import partial
from typing import Any

import gevent
from flask import Flask, Response, request

from labhour_core.errors import Refusal
from labhour_core.labs.catalog import Catalog
from labhour_core.settings import Settings
from labhour_episodes.host.pool import Worlds
from labhour_grader.checking.grading import lab_mistakes
from labhour_grader.episodes.referee import Referee
from labhour_store import Store, StoreError, as_refusal
from labhour_store.blobs.transcripts import Whose
from labhour_store.calls.sessions import Admitted
from labhour_store.work.labs import Labs
from labhour_store.work.pulse import OUR_REFUSALS, Pulse
from labhour_tools.episodes import episode_routes
from labhour_tools.fixtures import ToolResult
from labhour_tools.routes import AnyScope, Scope, refusal_reply, session_in_path, tools_app
from labhour_tools.worlds import RunningWorlds, StudentLocks
from labhour_web.app import bearer_key, noted
from labhour_web.pace import Lane, pace_requests


def create_app(settings: Settings | None = None) -> Flask:
    settings = settings or Settings.from_env()
    store = Store.open(settings)
    catalog, built_in = Labs(store, settings.labs), Catalog()
    worlds, locks = Worlds(), StudentLocks()
    pulse = Pulse(store.db, store.attempts, "tools")
    proxy = settings.proxy_host, settings.proxy_port
    referee = Referee(store, Labs(store, settings.labs, lab_mistakes), worlds, {"proxy": proxy})
    running = RunningWorlds(store, referee, worlds, locks)

    def scope_of(session_id: str | None) -> AnyScope:
        if session_id:
            admitted = store.sessions.admit_tool_call(session_id)
            lab = catalog.get(admitted.lab)
            if lab.spec.is_world:
                return running.scope(lab, session_id, bearer_key())
            return Scope([lab], partial(_record, store, session_id, admitted))
        # An instructor's own lab stays unseen until it opens, and one that is broken stops no other.
        labs, now = [], store.db.now()
        begun = (one.lab for one in store.exercises.all() if one.open and one.has_begun(now))
        for name in dict.fromkeys(begun):
            with suppress(Refusal):
                labs.append(catalog.get(name))
        return Scope([*labs, *map(built_in.get, built_in.names())])

    def is_script() -> bool:
        return request.endpoint == "episodes.scripted_answer"

    def lane() -> Lane | None:
        if is_script() and request.view_args:
            # The proxy has paced these already.
            return (
                ("", math.inf) if running.has_ticket(request.view_args["session_id"], bearer_key()) else None
            )
        if request.blueprint == "episodes":
            return store.pacing.of_key(bearer_key())
        return store.pacing.of_session(named) if (named := session_in_path()) else None

    def check_health() -> None:
        store.check()
        running.note_faults()
        pulse.beat()

    app = tools_app(scope_of, check_health)
    app.register_blueprint(episode_routes(store, settings, referee, locks, running, pulse))
    app.register_error_handler(StoreError, lambda error: refusal_reply(as_refusal(error)))

    app.before_request(pulse.begin)

    @app.after_request
    def record_our_failure(reply: Response) -> Response:
        if noted("code") in OUR_REFUSALS:
            pulse.fail(
                request.view_args["session_id"] if is_script() and request.view_args else session_in_path()
            )
        return reply

    gevent.spawn(pulse.run, gevent.sleep)
    pace_requests(app, lane)
    return app


def _record(
    store: Store, session: str, admitted: Admitted, name: str, args: Any, result: ToolResult, ms: float
) -> None:
    entry = ""
    if admitted.recorded_for:
        entry = store.transcripts.record(
            Whose(*admitted.recorded_for, session), {"args": args, "result": result.body}
        )
    store.sessions.record_tool_call(session, name, args, result.status, ms, entry)

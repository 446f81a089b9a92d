"""The proxy's routes. calls.py has the life of a call."""

from functools import partial
from wsgiref.types import WSGIApplication

import gevent
from flask import Flask, Response, request

from labhour_core.errors import Refusal
from labhour_core.labs.scripted import model_names
from labhour_core.limits import ENVELOPE_BYTES
from labhour_core.models.conversation import Json
from labhour_core.models.offer import LIVE
from labhour_core.settings import Settings
from labhour_proxy.backends.live import Live
from labhour_proxy.backends.world import WorldModel
from labhour_proxy.calls import Gateway
from labhour_proxy.errors import handle_errors, refusal_reply
from labhour_proxy.probe import prove_all
from labhour_proxy.reaper import reap_for_ever
from labhour_proxy.wire import APIS, Messages, Metered
from labhour_proxy.wire.models import model_list
from labhour_store import Store, StoreError, as_refusal
from labhour_store.keys import digest
from labhour_store.work.labs import Labs
from labhour_store.work.pulse import OUR_REFUSALS, Pulse
from labhour_web.app import base_app, bearer_key, note, read_json
from labhour_web.pace import pace_requests


def create_app(settings: Settings | None = None) -> Flask:
    settings = settings or Settings.from_env()
    store = Store.open(settings)
    catalog = Labs(store, settings.labs)
    live, offer = Live(settings), settings.offer
    gateway = Gateway(store, catalog, live, WorldModel(store, settings), offer)

    pulse = Pulse(store.db, store.attempts, "proxy", any(model.kind == "chat" for model in offer.models))

    def check_health() -> None:
        store.check()
        store.calls.tell_untold()
        pulse.beat()

    def record_our_failure(refusal: Refusal) -> None:
        if refusal.code in OUR_REFUSALS:
            pulse.fail(digest(bearer_key()))

    app = base_app("proxy", check_health)
    keep_pace = pace_requests(app, lambda: store.pacing.of_key(bearer_key()))
    handle_errors(app, record_our_failure)
    _add_session_routes(app, store, settings)

    def call(api: type[Metered]) -> WSGIApplication:
        keep_pace()
        return gateway.serve(api)

    for api in APIS:
        app.post_directly(f"/v1{api.path}", partial(call, api))

    @app.errorhandler(StoreError)
    def store_is_away(error: StoreError) -> Response:
        record_our_failure(refusal := as_refusal(error))
        return refusal_reply(refusal)

    @app.get("/v1/models")
    def models() -> Json:
        lab = catalog.get(store.sessions.lab(bearer_key()))
        usable = [model.name for model in store.calls.models(bearer_key(), offer) if model.name != LIVE]
        return model_list(model_names(lab.spec) + ([LIVE] if offer.models else []) + usable)

    @app.post("/v1/messages/count_tokens")
    def count_tokens() -> Json:
        store.sessions.lab(bearer_key())
        return {"input_tokens": gateway.parse(Messages, bearer_key()).prompt_estimate}

    @app.get("/internal/upstream")
    def probe_upstream() -> Json:
        if not store.probes.redeem(request.args.get("token", "")):
            raise Refusal("invalid_key", "This route is the console's. Run `labhour doctor`.", 401)
        if not offer.models:
            return {"status": "not_configured", "message": "No upstream is set, so the fixture answers."}
        proofs = sorted(prove_all(live, offer), key=lambda proof: proof.works)
        for proof in proofs:
            if proof.works:
                store.upstreams.clear(proof.model.name)
        message = " ".join(proof.message for proof in proofs)
        return {"status": "ok" if proofs[0].works else "failed", "message": message}

    gevent.spawn(reap_for_ever, store)
    gevent.spawn(pulse.run, gevent.sleep)
    return app


def _add_session_routes(app: Flask, store: Store, settings: Settings) -> None:
    @app.post("/v1/sessions")
    def open_session() -> tuple[Json, int, dict[str, str]]:
        holder = store.students.holder(bearer_key())
        note(student=holder.student)
        opened = store.sessions.open_as(holder, read_json(ENVELOPE_BYTES))
        addresses = settings.session_urls(opened.session_id, request.host)
        return opened._asdict() | addresses, 201, {"Cache-Control": "no-store"}

    @app.get("/v1/session")
    def session_status() -> dict[str, int]:
        return store.sessions.status(bearer_key())

    @app.delete("/v1/session")
    def close_session() -> Json:
        store.sessions.close(bearer_key())
        return {"status": "closed"}

"""One lab's scripted model with no key, limit or ledger, for `labhour tools`."""

from functools import partial

from flask import Flask, Response

from labhour_core.catalog import Lab
from labhour_core.limits import MODEL_REQUEST_BYTES
from labhour_core.script import model_names
from labhour_proxy.backends import fixture, lexical
from labhour_proxy.errors import handle_errors
from labhour_proxy.relay import Pieces, Relay, http_reply
from labhour_proxy.wire import WIRES, Embeddings, Wire
from labhour_proxy.wire.models import model_list
from labhour_proxy.wire.sse import Json
from labhour_web.app import base_app, read_utf8_json


def create_offline_app(lab: Lab) -> Flask:
    app = base_app("proxy", lambda: None)
    handle_errors(app)

    def answer(wire: Wire) -> Pieces:
        cap = wire.max_output or lab.spec.policy.max_output_tokens
        relay = Relay(wire, cap)
        yield from relay.forward(fixture.frames(lab.spec, wire, cap))
        yield relay.end

    def call(api: type[Wire]) -> Response:
        wire = api(read_utf8_json(MODEL_REQUEST_BYTES))
        reply = http_reply(wire, answer(wire))
        reply.headers["X-Labhour-Backend"] = "fixture"
        return reply

    for api in WIRES:
        app.add_url_rule(f"/v1{api.path}", api.title, partial(call, api), methods=["POST"])

    @app.post(f"/v1{Embeddings.path}")
    def embeddings() -> Response:
        reply = next(lexical.frames(Embeddings(read_utf8_json(MODEL_REQUEST_BYTES))))
        return Response(reply.raw, headers={"X-Labhour-Backend": "fixture"}, content_type="application/json")

    @app.get("/v1/models")
    def models() -> Json:
        return model_list(model_names(lab.spec))

    return app

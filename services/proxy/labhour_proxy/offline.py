"""One lab's scripted model with no key and no ledger, on a laptop."""

from functools import partial
from wsgiref.types import WSGIApplication

from flask import Flask

from labhour_core.labs.catalog import Lab
from labhour_core.labs.scripted import model_names
from labhour_core.limits import MODEL_REQUEST_BYTES
from labhour_core.models.conversation import Json
from labhour_proxy.backends import Frames, fixture, lexical
from labhour_proxy.errors import handle_errors
from labhour_proxy.relay import Pieces, Relay, http_reply
from labhour_proxy.wire import APIS, Embeddings, Metered, Wire
from labhour_proxy.wire.models import model_list
from labhour_web.app import add_header, base_app, read_utf8_json


class OfflineModel:
    """A packet lab's script, with no limit. An offline episode overrides each step."""

    def __init__(self, lab: Lab) -> None:
        self.lab = lab

    def admit(self, wire: Metered) -> int:
        """The call's output cap."""
        return wire.max_output or self.lab.spec.policy.max_output_tokens

    def frames(self, wire: Wire, cap: int) -> Frames:
        return fixture.frames(self.lab.spec, wire, cap)

    def settle(self, wire: Metered) -> None:
        """Called for each admitted call, before its client sees the end of it."""


def create_offline_app(model: OfflineModel) -> Flask:
    app = base_app("proxy", lambda: None)
    handle_errors(app)

    def answer(wire: Metered) -> Pieces:
        cap = model.admit(wire)
        relay = Relay(wire, cap)
        try:
            if isinstance(wire, Embeddings):
                yield from relay.forward(lexical.frames(wire))
            elif isinstance(wire, Wire):
                yield from relay.forward(model.frames(wire, cap))
        finally:
            model.settle(wire)
        yield relay.end

    def call(api: type[Metered]) -> WSGIApplication:
        wire = api(read_utf8_json(MODEL_REQUEST_BYTES))
        add_header("X-Labhour-Backend", "fixture")
        return http_reply(wire, answer(wire))

    for api in APIS:
        app.post_directly(f"/v1{api.path}", partial(call, api))

    @app.get("/v1/models")
    def models() -> Json:
        return model_list(model_names(model.lab.spec))

    return app

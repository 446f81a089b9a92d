"""For `labhour doctor`: proves each live model by a call for one token. A list of models proves nothing."""

from typing import NamedTuple

import gevent
from werkzeug.datastructures import Headers

from labhour_core.errors import Refusal
from labhour_core.models.offer import LIVE, LiveModel, Offer
from labhour_proxy.backends.faults import CAP_REACHED, CHECK_ADDRESS, UpstreamRefusal
from labhour_proxy.backends.live import Live, greeting
from labhour_proxy.relay import Relay
from labhour_proxy.wire import Chat, Embeddings, Messages, Metered, Responses

# A local server may have to load the model first.
_SECONDS = 30


class Probed(NamedTuple):
    model: LiveModel
    works: bool
    message: str


def prove_all(live: Live, offer: Offer) -> list[Probed]:
    """All upstreams at once, and the models of each in turn: a local server loads one at a time."""
    deadline = gevent.get_hub().loop.now() + _SECONDS

    def at(upstream: str) -> list[Probed]:
        return [_prove(live, model, deadline) for model in offer.models if model.upstream == upstream]

    return [proof for job in [gevent.spawn(at, name) for name in offer.slots] for proof in job.get()]


def _prove(live: Live, model: LiveModel, deadline: float) -> Probed:
    name = (model.model or "its model") if model.name == LIVE else model.name
    late = Refusal("upstream_error", f"It did not answer within {_SECONDS} seconds.")
    try:
        with gevent.Timeout(max(deadline - gevent.get_hub().loop.now(), 1), late):
            try:
                _call(live, model)
            except UpstreamRefusal as fault:
                if not fault.complaint.message.startswith(CAP_REACHED):
                    return Probed(model, False, f"{name}: {_explained(live, model, fault)}")
    except Refusal as refusal:
        cause = refusal.message if refusal is late else f"Its reply was not a model's. Check {_url(model)}."
        return Probed(model, False, f"{name}: {cause}")
    return Probed(model, True, f"The upstream serves {name}.")


def _call(live: Live, model: LiveModel) -> None:
    """In the first API that upstream has."""
    apis: list[type[Metered]] = [Chat, Messages, Responses] if model.kind == "chat" else [Embeddings]
    lacking = []
    for wire in map(greeting, apis):
        try:
            list(Relay(wire, wire.least_cap).forward(live.frames(model, wire, wire.least_cap, Headers())))
            return
        except UpstreamRefusal as fault:
            if not fault.complaint.denies_the_api:
                raise
            lacking.append(fault)
    raise lacking[0]


def _url(model: LiveModel) -> str:
    setting = "LABHOUR_UPSTREAM_URL" if model.name == LIVE else f"the url of {model.upstream}"
    return f"{setting}, which usually ends in /v1"


def _explained(live: Live, model: LiveModel, fault: UpstreamRefusal) -> str:
    status, code, said, _ = fault.complaint
    if not status:
        advice = fault.advice or f"Check {_url(model)}, and HTTPS_PROXY if your network needs one."
        what = "cannot be reached" if code == "unreachable" else f"gave {code}"
        return f"The upstream {what} ({said}). {advice}"
    own = "" if fault.advice == CHECK_ADDRESS else fault.advice
    advice = own or ("Try again shortly." if fault.details["retry"] else f"Check {_url(model)}.")
    if status in (400, 404) and (listed := live.listed(model)):
        setting = "LABHOUR_UPSTREAM_MODEL" if model.name == LIVE else f"models.{model.name}.model"
        advice = f"{own} Check {setting}. The upstream lists: {listed}.".lstrip()
    return f"The upstream answered {f'{status} {code}'.strip()}: {said.rstrip('.') or 'nothing'}. {advice}"

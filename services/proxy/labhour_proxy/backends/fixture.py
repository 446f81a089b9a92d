"""The scripted model as a backend."""

import time

from labhour_core.labs.lab import LabFile
from labhour_core.models import scripted as script
from labhour_core.models.demands import as_demanded
from labhour_proxy.backends import Frames
from labhour_proxy.estimate import estimate_text
from labhour_proxy.wire import Wire
from labhour_proxy.wire.sse import Frame


def frames(lab: LabFile, wire: Wire, cap: int) -> Frames:
    fault = script.fault_of(lab, wire.model)
    if fault.delay_ms:
        time.sleep(fault.delay_ms / 1000)
    own_tools = [tool.name for tool in lab.tools]
    yield from spoken(as_demanded(script.answer(lab, wire.cue, fault), wire.demand, own_tools), wire, cap)


def spoken(answer: script.Answer, wire: Wire, cap: int) -> Frames:
    """A scripted answer in the request's API, cut off at the cap."""
    tokens = estimate_text(answer.text + "".join(call.name + call.arguments for call in answer.calls))
    if tokens > cap:
        answer = script.Answer(answer.text[: len(answer.text) * cap // tokens])
    reply = wire.scripted_reply(answer, min(tokens, cap), capped=tokens > cap)
    if wire.stream:
        yield from wire.scripted_events(reply)
    else:
        yield Frame.of(reply)

"""The scripted model as a backend."""

import re
import time

from labhour_core.labs import scripted as script
from labhour_core.labs.demands import as_demanded
from labhour_core.labs.lab import LabFile
from labhour_core.models.conversation.replies import Reply
from labhour_core.models.offer import Usage
from labhour_proxy.backends import Frames
from labhour_proxy.estimate import estimate_text
from labhour_proxy.wire import Wire

_pieces = re.compile(r"\s*\S{1,16}|\s+").findall


def frames(lab: LabFile, wire: Wire, cap: int) -> Frames:
    fault = script.fault_of(lab, wire.model)
    if fault.delay_ms:
        time.sleep(fault.delay_ms / 1000)
    own_tools = [tool.name for tool in lab.tools]
    answer = script.answer(lab, wire.request.cue, fault)
    yield from spoken(as_demanded(answer, wire.demand, own_tools), wire, cap)


def spoken(answer: script.Answer, wire: Wire, cap: int) -> Frames:
    """A scripted answer in the request's API, cut off at the cap. What hosted models refuse gets none."""
    if mistake := wire.request.mistake():
        wire.tally.prompt_estimate = 0
        raise mistake
    reply = Reply()
    tokens = estimate_text(answer.text + "".join(call.name + call.arguments for call in answer.calls))
    if tokens > cap:
        answer, reply.stop = script.Answer(answer.text[: len(answer.text) * cap // tokens]), "cap"
    writer = wire.api.reply_writer(wire.body, "fixture", wire.prompt_estimate, _pieces)
    reply.add("text", answer.text)
    for piece in _pieces(answer.text):
        writer.say("text", piece)
    for place, call in enumerate(answer.calls):
        reply.add_call(place, None, *call)
    writer.end(reply, Usage(wire.prompt_estimate, min(tokens, cap)))
    yield from writer.take()

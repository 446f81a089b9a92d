"""How a call ended: its outcome, whose doing that was, and what it may have cost."""

from collections.abc import Callable

from labhour_core.models.offer import Usage
from labhour_proxy.backends.faults import UpstreamRefusal
from labhour_proxy.relay import Relay
from labhour_proxy.watch import Watch
from labhour_proxy.wire import Metered
from labhour_store import Call, Failure, Settlement
from labhour_store.calls.admission import CallBlame


def ending(call: Call, wire: Metered, watch: Watch, relay: Relay, is_hasty: Callable[[], bool]) -> Settlement:
    """`is_hasty` says whether the session allows a call less time than its lab does."""
    tally, outcome = wire.tally, watch.outcome or relay.outcome
    produced = bool(tally.pieces) or outcome in ("ok", "disconnected")
    # An upstream that failed and gave nothing costs no tokens. One that we hung up on has read the prompt.
    usage = tally.usage if produced or outcome == "timed_out" else Usage()
    if outcome == "rejected" and not produced:
        usage = tally.counted
    # A stream that was turned away has begun as any other.
    turned_away = outcome == "rejected" and isinstance(relay.refusal, UpstreamRefusal) and not produced
    failure = None
    if isinstance(refusal := relay.refusal, UpstreamRefusal):
        failure = Failure(refusal.complaint.status or None, refusal.complaint.code, refusal.lasting)
    return Settlement(
        outcome,
        usage,
        relay.elapsed_ms,
        tally.text,
        tally.tool_calls,
        produced,
        # What the proxy will not translate costs nothing, like any other refusal of its own.
        spared=bool(refusal and refusal.code == "unsupported_field"),
        failure=failure,
        blame=_blame(call, wire, watch, relay, is_hasty),
        uncounted=tally.billable and not turned_away and not (outcome == "ok" and tally.is_counted),
    )


def _blame(
    call: Call, wire: Metered, watch: Watch, relay: Relay, is_hasty: Callable[[], bool]
) -> CallBlame | None:
    whoever_answers: CallBlame = "upstream" if call.backend == "live" else "labhour"
    match watch.outcome or relay.outcome:
        case "ok":
            return None
        case "rejected" | "disconnected":
            return "request"
        case "timed_out":
            planted = call.backend != "live" and wire.model.startswith("fixture:")
            return "request" if planted or watch.was_sending or is_hasty() else whoever_answers
        case "truncated" if relay.was_cut:
            return "request"
    return whoever_answers

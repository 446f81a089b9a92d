"""The claims of a fixture turn and a live turn."""

from collections.abc import Iterator

from labhour_core.jsonio import parse
from labhour_core.lab import Tool
from labhour_core.values import differences, shown
from labhour_grader.checking.gate import Docs
from labhour_grader.formats.turns import Turn, canonicalize, prompt_hash, read_turn
from labhour_grader.gates import receipt
from labhour_grader.witness.record import SPENT, Claim, Record, asked, executed, same_tool


def turn_claims(docs: Docs, options: receipt.Options, record: Record) -> Iterator[Claim]:
    prompt = prompt_hash(record.lab.prompt)
    fixture, live = (read_turn(docs[side].value, docs[side].where, "", prompt) for side in receipt.SIDES)
    answers = [
        (Turn(seen.name, seen.args, seen.event.backend, seen.event.prompt_sha256), id(seen.event))
        for seen in asked(record.events)
    ]

    def witnesses(claimed: Turn, backends: set[str]) -> set[int]:
        return {
            event
            for turn, event in answers
            if backends <= {turn.backend}
            and turn.prompt_sha256 == claimed.prompt_sha256
            and _is_call(claimed, turn, options.tool)
        }

    frozen = any(_is_call(fixture, turn, options.tool) for turn in _frozen_turns(record))
    of_fixture = witnesses(fixture, {"fixture"})
    yield Claim(docs["fixture"].where, "this turn from the fixture", frozen or bool(of_fixture))

    backends = {live.backend, _receipts_backend(docs)} - {""}
    of_live = witnesses(live, backends)
    source = " and ".join(f"the {shown(name)} backend" for name in sorted(backends)) or "a model"
    what = f"this turn from {source}, for this prompt"
    shared = not frozen and len(of_live) == 1 and of_live == of_fixture
    yield Claim(docs["live"].where, what + (SPENT if shared else ""), bool(of_live) and not shared)


def _is_call(claimed: Turn, recorded: Turn, tool: Tool) -> bool:
    """The claim may be the raw turn or its canonical form."""
    if not same_tool(claimed.tool, str(recorded.tool)):
        return False
    if not differences(claimed.args, recorded.args):
        return True
    cleaned = canonicalize(recorded, tool, "")
    return not cleaned.misses and not differences(claimed.args, cleaned.args)


def _frozen_turns(record: Record) -> Iterator[Turn]:
    """The turns that the tool server handed out. The ledger has the request, and the lab has the reply."""
    for seen in executed(record.events):
        tool = record.lab.tool(seen.name)
        if tool and tool.route and isinstance(seen.args, dict):
            reply = next(one for one in tool.replies if not differences(seen.args | one.when, seen.args))
            if reply.status == seen.status and isinstance(reply.body, dict) and "tool" in reply.body:
                yield read_turn(reply.body, "lab.toml", "fixture", "")


def _receipts_backend(docs: Docs) -> str:
    written = (
        parse(docs["live_receipt"].value, docs["live_receipt"].where) if "live_receipt" in docs else None
    )
    return str(written.get("backend", "")) if isinstance(written, dict) else ""

import json
from pathlib import Path

from labhour_core.results.events import CallEvent, Event, read_event

RELEASED = json.loads((Path(__file__).parents[1] / "records/format-1.json").read_text())["ledger"]


def test_every_released_event_has_a_class_and_is_written_back_byte_for_byte():
    events = [read_event(fields) for fields in RELEASED]
    assert len({type(event) for event in events} - {Event}) == 7
    assert [json.dumps(event.to_json()) for event in events] == list(map(json.dumps, RELEASED))


def test_an_event_keeps_what_its_class_does_not_know():
    newer = {"kind": "call", "at": "2026-01-05T10:00:00.001Z", "reply": "\ud800", "colour": [1.0, 10**30]}
    event = read_event(newer)
    assert isinstance(event, CallEvent)
    assert (event.to_json(), event.tokens, event.at_ms % 1000) == (newer, 0, 1)
    assert read_event(newer | {"kind": "parade"}).to_json() == newer | {"kind": "parade"}

"""An agent's run: its tool calls, its prose, and their fingerprint."""

import hashlib
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from labhour_core.errors import Unchecked
from labhour_core.inputs.jsonio import canonical, is_integer, parse
from labhour_core.inputs.values import differences, shown
from labhour_core.labs.demands import is_finishing

VOLATILE_KEYS = frozenset({"request_id", "ts", "latency_ms"})
WRAPPER = "volatile"
HINTS = {
    "malformed_trace": 'A run is {"tool_calls": [{"name", "args"}], "events": […]}, or a list of OpenAI chat'
    " messages.",
}


class RunCall(NamedTuple):
    name: str
    args: dict[str, Any]


class Run(NamedTuple):
    calls: list[RunCall]
    texts: list[str]
    event_args: list[dict[str, Any]]
    retries: int = 0


class _Malformed(Exception):
    pass


def read_run(value: Any, where: str, own_tools: Collection[str] = ()) -> Run:
    """A run as `{"tool_calls", "events"}` or as a list of OpenAI chat messages.

    What a framework's finishing tool was given is prose, unless `own_tools` has a tool of that name.
    """
    try:
        run = _from_messages(value) if isinstance(value, list) else _from_object(value)
    except _Malformed as why:
        raise Unchecked(
            "malformed_trace", f"{where} is not a run: {why}.", where, HINTS["malformed_trace"]
        ) from None
    answers = [call for call in run.calls if is_finishing(call.name) and call.name not in own_tools]
    if not answers:
        return run
    answered = {canonical(call.args) for call in answers}
    return run._replace(
        calls=[call for call in run.calls if not is_finishing(call.name) or call.name in own_tools],
        texts=run.texts + [text for call in answers for text in call.args.values() if isinstance(text, str)],
        event_args=[args for args in run.event_args if canonical(args) not in answered],
    )


def _objects(value: Any, path: str) -> list[dict[str, Any]]:
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        raise _Malformed(f"{path} must be a list of objects")
    return value


def _call(name: Any, args: Any, path: str, args_key: str) -> RunCall:
    args = {} if args == "" else args  # as some servers write a call with no arguments
    if not isinstance(name, str) or not isinstance(args, dict):
        raise _Malformed(f'{path} needs a string "name" and an object "{args_key}"')
    return RunCall(name, args)


def _texts(content: Any, path: str) -> list[str]:
    if content is None or isinstance(content, str):
        return [content] if content else []
    return [
        part["text"]
        for part in _objects(content, f"{path}, unless text,")
        if isinstance(part.get("text"), str)
    ]


def _from_object(value: Any) -> Run:
    if not isinstance(value, dict):
        raise _Malformed("it must be an object, or a list of chat messages")
    calls = [
        _call(call.get("name"), call.get("args"), f"tool_calls[{index}]", "args")
        for index, call in enumerate(_objects(value.get("tool_calls"), "tool_calls"))
    ]
    events = [] if value.get("events") is None else _objects(value["events"], "events")
    texts = [text for event in events for text in _texts(event.get("content"), "an event's content")]
    event_args = [event["tool_args"] for event in events if event.get("tool_args") not in (None, "")]
    retries = 0 if value.get("retries") is None else value["retries"]
    if not is_integer(retries) or retries < 0:
        raise _Malformed("retries must be an integer, 0 or more")
    return Run(calls, texts, _objects(event_args, "the events' tool_args"), retries)


def _from_messages(messages: list[Any]) -> Run:
    run = Run([], [], [])
    for index, message in enumerate(_objects(messages, "the messages")):
        if not isinstance(message.get("role"), str):
            raise _Malformed(f'message [{index}] has no "role"')
        if message["role"] != "assistant":
            continue
        run.texts.extend(_texts(message.get("content"), f"[{index}].content"))
        path = f"[{index}].tool_calls"
        functions = [call.get("function") for call in _objects(message.get("tool_calls") or [], path)]
        for function in _objects(functions, f"the functions of {path}"):
            args = function.get("arguments")
            try:
                args = parse(args.strip() or "{}", path) if isinstance(args, str) else args
            except Unchecked:
                raise _Malformed(f"arguments in {path} are not JSON") from None
            run.calls.append(_call(function.get("name"), args, f"each function of {path}", "arguments"))
    return run


def _steady(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _steady(item) for key, item in value.items() if key not in VOLATILE_KEYS}
    return [_steady(item) for item in value] if isinstance(value, list) else value


def steady_calls(calls: Sequence[RunCall]) -> list[dict[str, Any]]:
    """What a fingerprint is taken of."""
    return [
        {"args": _steady({key: item for key, item in args.items() if key != WRAPPER}), "name": name}
        for name, args in calls
    ]


def fingerprint(calls: Sequence[RunCall]) -> str:
    return hashlib.sha256(canonical(steady_calls(calls)).encode()).hexdigest()


def first_difference(one: Sequence[RunCall], other: Sequence[RunCall]) -> str | None:
    """The first path at which two runs' calls differ, with both values."""
    found = differences(steady_calls(one), steady_calls(other))
    return f"{found[0].path}: {shown(found[0].one)} against {shown(found[0].other)}" if found else None

"""A story as text, as OpenAI's chat messages, and as ATIF."""

from collections.abc import Iterator
from datetime import UTC, datetime
from textwrap import indent
from typing import Any

from labhour_core.inputs.jsonio import compact
from labhour_core.results.wording import lapse, points_text, scored_text
from labhour_core.transcripts.recording import GAPS, EpisodeRecord, ToolStep
from labhour_core.transcripts.replies import plain_json
from labhour_core.transcripts.story import Story, ToolUse, Turn

Json = dict[str, Any]


def as_messages(story: Story) -> list[Json]:
    return [message.to_chat() for message in story.messages]


def as_text(story: Story) -> str:
    of = story.recording
    which = f"Session {of.session}" if of.session else "A session"
    whose = f" of {of.student}," if of.student else ""
    lines = [f"{which}{whose} in {of.exercise or of.lab}." + " It is still open." * (not of.over)]
    if of.episode and of.episode.continues:
        lines.append(f"Its first model calls were replayed from session {of.episode.continues}.")
    gaps = dict.fromkeys(step.gap for step in of.steps if step.gap)
    lines += [f"Some prompts and tool results are not here. {GAPS[gap]}" for gap in gaps]
    for turn in story.turns:
        lines += ["", *_turn_lines(turn)]
    return "\n".join([*lines, *(_episode_lines(of.episode) if of.episode else ())])


def _block(label: str, text: str) -> str:
    return f"{label}: {indent(text, '    ').lstrip()}"


def _turn_lines(turn: Turn) -> Iterator[str]:
    if turn.left_out:
        yield f"(earlier messages left out of this request: {turn.left_out})"
    if turn.tools is not None:
        yield f"tools offered: {', '.join(tool.name for tool in turn.tools) or 'none'}"
    yield from (
        _block(one.role, one.text or compact(one.to_chat()["tool_calls"] if one.calls else ""))
        for one in turn.said
    )
    if step := turn.step:
        what = "embeddings" if step.path == "/embeddings" else step.model
        yield f"-- call {turn.number}: {what} ({step.backend}), {step.tokens:,} tokens, {step.ms:g} ms"
    if turn.reasoning:
        yield _block("reasoning", turn.reasoning)
    if turn.text:
        yield _block("assistant", turn.text)
    for use in turn.in_order:
        yield f"{'asks for' if use.asked else 'agent calls'} {use.name} {plain_json(use.args)}"
        for run in use.runs:
            yield f"  -> {run.status} in {run.ms:g} ms" + ("" if run.gap else f": {plain_json(run.result)}")
        if use.was_reworded:
            yield "  " + _block("given to the model", use.returned or "")
    yield from (f"!! {mark.message} [{mark.code}]" for mark in turn.all_marks)


def _episode_lines(episode: EpisodeRecord) -> Iterator[str]:
    yield ""
    if episode.answer is not None:
        yield _block("answer", episode.answer)
    if grade := episode.grade:
        yield f"{grade['task']}: {scored_text(grade['verdict'], grade['score'])}"
        for check in grade["checks"]:
            if check["possible"]:
                yield f"  {check['name']}: {points_text(check['earned'], check['possible'])}"
            else:
                yield f"  {lapse(check['name'] != 'finished')}: {check['name']}"
    yield from (f"changed {path}: {before} -> {after}" for path, before, after in episode.changes)


def as_atif(story: Story) -> Json:
    """The Agent Trajectory Interchange Format, in which a step holds a reply and its tools' results."""
    of = story.recording
    steps = [step for turn in story.turns for step in _atif_steps(turn)]
    # ATIF has no empty trajectory.
    steps = steps or [{"source": "system", "message": "No model or tool was called in this session."}]
    offered = {tool.name: tool for turn in story.turns for tool in turn.tools or ()}
    metrics = [step["metrics"] for step in steps if "metrics" in step]
    totals = {
        f"total_{name}": sum(one[name] for one in metrics) for name in ("prompt_tokens", "completion_tokens")
    }
    return {
        "schema_version": "ATIF-v1.6",
        "session_id": of.session,
        "agent": {
            "name": of.student or "agent",
            "version": "unknown",
            "model_name": next((turn.step.model for turn in story.turns if turn.step), None),
            "tool_definitions": [
                {"type": "function", "function": tool._asdict()} for tool in offered.values()
            ],
        },
        "steps": [{"step_id": number, **step} for number, step in enumerate(steps, 1)],
        "final_metrics": totals | {"total_steps": len(steps)},
        "extra": {"exercise": of.exercise, "lab": of.lab}
        | ({"episode": of.episode.model_dump()} if of.episode else {}),
    }


def _atif_steps(turn: Turn) -> Iterator[Json]:
    for said in turn.said:
        source = {"assistant": "agent", "system": "system"}.get(said.role, "user")
        yield {"source": source, "message": said.text}
    uses = turn.in_order
    ids = [use.id or f"call_{turn.number}_{place}" for place, use in enumerate(uses, 1)]
    calls = [
        {
            "tool_call_id": call_id,
            "function_name": use.name,
            "arguments": use.args if isinstance(use.args, dict) else {"input": use.args},
        }
        for call_id, use in zip(ids, uses, strict=True)
    ]
    results = [
        {"source_call_id": call_id, "content": content}
        for call_id, use in zip(ids, uses, strict=True)
        if (content := _result_text(use)) is not None
    ]
    shown: Json = {"source": "agent" if turn.step or calls else "system", "message": turn.text}
    shown |= ({"tool_calls": calls} if calls else {}) | (
        {"observation": {"results": results}} if results else {}
    )
    shown |= {"reasoning_content": turn.reasoning} if turn.reasoning else {}
    if step := turn.step:
        shown |= {
            "timestamp": datetime.fromtimestamp(step.at_ms / 1000, UTC).isoformat(),
            "model_name": step.model,
        }
        if step.prompt_tokens is not None:
            shown["metrics"] = {
                "prompt_tokens": step.prompt_tokens,
                "completion_tokens": step.tokens - step.prompt_tokens,
            }
    marks = [mark._asdict() for mark in turn.all_marks]
    yield shown | ({"extra": {"marks": marks}} if marks else {})


def _result_text(use: ToolUse) -> str | None:
    """What the model saw, or else what it would have."""
    known: list[ToolStep] = [run for run in use.runs if not run.gap]
    return use.returned if use.returned is not None else plain_json(known[-1].result) if known else None

from anthropic import Anthropic
from common import TURNS, call, play, tools


def messages(prompt, stream=False):
    offered = [{"name": tool["name"], "input_schema": tool["parameters"]} for tool in tools()]
    said = [{"role": "user", "content": prompt}]
    request = {"model": "default", "max_tokens": 500, "tools": offered, "messages": said}
    api = Anthropic().messages
    for _ in range(TURNS):
        if stream:
            with api.stream(**request) as events:
                reply = events.get_final_message()
        else:
            reply = api.create(**request)
        if reply.stop_reason != "tool_use":
            return reply.content[-1].text
        results = [
            {"type": "tool_result", "tool_use_id": block.id, "content": call(block.name, block.input)}
            for block in reply.content
            if block.type == "tool_use"
        ]
        said += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]
    return "gave up"


def messages_streamed(prompt):
    return messages(prompt, stream=True)


play(messages, messages_streamed)

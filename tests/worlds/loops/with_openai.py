import json

from common import TURNS, call, play, tools
from openai import OpenAI


def chat(prompt, stream=False):
    offered = [{"type": "function", "function": tool} for tool in tools()]
    request = {"model": "default", "tools": offered, "messages": [{"role": "user", "content": prompt}]}
    api = OpenAI().chat.completions
    for _ in range(TURNS):
        if stream:
            with api.stream(**request) as events:
                reply = events.get_final_completion().choices[0].message
        else:
            reply = api.create(**request).choices[0].message
        if not reply.tool_calls:
            return reply.content
        request["messages"].append(reply)
        for each in reversed(reply.tool_calls):
            result = call(each.function.name, json.loads(each.function.arguments))
            request["messages"].append({"role": "tool", "tool_call_id": each.id, "content": result})
    return "gave up"


def chat_streamed(prompt):
    return chat(prompt, stream=True)


def responses_streamed(prompt):
    offered = [{"type": "function", **tool} for tool in tools()]
    items, api = [{"role": "user", "content": prompt}], OpenAI().responses
    for _ in range(TURNS):
        *_, last = api.create(model="default", tools=offered, input=items, stream=True)
        calls = [item for item in last.response.output if item.type == "function_call"]
        if not calls:
            return last.response.output_text
        items += last.response.output
        for each in calls:
            result = call(each.name, json.loads(each.arguments))
            items.append({"type": "function_call_output", "call_id": each.call_id, "output": result})
    return "gave up"


play(chat, chat_streamed, responses_streamed)

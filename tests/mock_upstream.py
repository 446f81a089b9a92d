"""A stand-in for a model server, in all three APIs. Standard library only.

In a test, `with MockUpstream() as upstream` serves on a thread, and `upstream.script` may be replaced.
As a process: `python tests/mock_upstream.py --port 9000 --seconds 2`. `GET /stats` counts what it saw,
and a prompt that holds `mock:seconds=0.5` sets how long its own reply takes.
"""

import argparse
import asyncio
import json
import re
import threading
from contextlib import suppress

MODEL = "mock-model"
PROMPT_TOKENS = 11
OUTPUT_TOKENS = 7
WORDS = ("This ", "is ", "the ", "mock ", "upstream.")


def event(data):
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data, ensure_ascii=False)}\n\n".encode()


def chunk(delta, reason=None):
    choice = {"index": 0, "delta": delta, "finish_reason": reason}
    return event({"id": "c1", "object": "chat.completion.chunk", "model": MODEL, "choices": [choice]})


def halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def chat(body, words, calls):
    """Like the two below: the whole reply, and the events that add up to it. A call is (name, args)."""
    usage = {"prompt_tokens": PROMPT_TOKENS, "completion_tokens": OUTPUT_TOKENS}
    usage["total_tokens"] = PROMPT_TOKENS + OUTPUT_TOKENS
    message = {"role": "assistant", "content": "".join(words)}
    events = [chunk({"role": "assistant", "content": ""}), *(chunk({"content": word}) for word in words)]
    for index, (name, args) in enumerate(calls):
        call = {"id": f"call_{index}", "type": "function", "signature": "kept"}
        function = {"name": name, "arguments": json.dumps(args, ensure_ascii=False)}
        message.setdefault("tool_calls", []).append(call | {"function": function})
        events.append(chunk({"tool_calls": [call | {"index": index, "function": {"name": name}}]}))
        for half in halves(function["arguments"]):
            events.append(chunk({"tool_calls": [{"index": index, "function": {"arguments": half}}]}))
    reason = "tool_calls" if calls else "stop"
    events.append(chunk({}, reason))
    if body.get("stream_options", {}).get("include_usage"):
        events.append(event({"id": "c1", "object": "chat.completion.chunk", "choices": [], "usage": usage}))
    choice = {"index": 0, "message": message, "finish_reason": reason}
    whole = {"id": "c1", "object": "chat.completion", "model": MODEL, "choices": [choice], "usage": usage}
    return whole, [*events, b"data: [DONE]\n\n"]


def responses(body, words, calls):
    part = {"type": "output_text", "text": "".join(words), "annotations": []}
    output = [{"type": "message", "id": "m1", "role": "assistant", "content": [part]}]
    begun = {"id": "r1", "object": "response", "model": MODEL, "status": "in_progress", "output": []}
    at = {"output_index": 0, "content_index": 0, "item_id": "m1"}
    events = [
        ("created", {"response": begun}),
        ("output_item.added", {"output_index": 0, "item": output[0] | {"content": []}}),
        ("content_part.added", at | {"part": part | {"text": ""}}),
        *(("output_text.delta", at | {"delta": word}) for word in words),
        ("output_item.done", {"output_index": 0, "item": output[0]}),
    ]
    for index, (name, args) in enumerate(calls, 1):
        item = {"type": "function_call", "call_id": f"call_{index}", "name": name, "signature": "kept"}
        output.append(item | {"arguments": json.dumps(args, ensure_ascii=False)})
        events.append(("output_item.added", {"output_index": index, "item": item | {"arguments": ""}}))
        for half in halves(output[index]["arguments"]):
            events.append(("function_call_arguments.delta", {"output_index": index, "delta": half}))
        events.append(("output_item.done", {"output_index": index, "item": output[index]}))
    usage = {"input_tokens": PROMPT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    whole = begun | {"status": "completed", "output": output, "usage": usage}
    events.append(("completed", {"response": whole}))
    return whole, [event({"type": f"response.{kind}", **rest}) for kind, rest in events]


def messages(body, words, calls):
    # Part of the prompt is reported as cached, in a field of its own.
    usage = {"input_tokens": PROMPT_TOKENS - 3, "cache_read_input_tokens": 3, "output_tokens": 1}
    begun = {"id": "m1", "type": "message", "role": "assistant", "model": MODEL, "content": []}
    content = [{"type": "text", "text": "".join(words)}]
    blocks = [({"type": "text", "text": ""}, [{"type": "text_delta", "text": word} for word in words])]
    for index, (name, args) in enumerate(calls):
        block = {"type": "tool_use", "id": f"call_{index}", "name": name, "input": {}, "signature": "kept"}
        content.append(block | {"input": args})
        pieces = halves(json.dumps(args, ensure_ascii=False))
        blocks.append((block, [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]))
    events = [{"type": "message_start", "message": begun | {"usage": usage}}]
    for index, (block, deltas) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": block})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    stop, spent = {"stop_reason": "tool_use" if calls else "end_turn"}, {"output_tokens": OUTPUT_TOKENS}
    events += [{"type": "message_delta", "delta": stop, "usage": spent}, {"type": "message_stop"}]
    return begun | stop | {"content": content, "usage": usage | spent}, [event(one) for one in events]


APIS = {"/v1/chat/completions": chat, "/v1/responses": responses, "/v1/messages": messages}
NOT_CHAT = ("/v1/responses", "/v1/messages")


class Exchange:
    """One request, and the ways to answer it."""

    def __init__(self, transport, path, headers, raw):
        self.transport, self.path, self.headers, self.raw = transport, path, headers, raw
        self.body = json.loads(raw or "{}")
        self.streaming = False

    def reply(self, words=WORDS, calls=()):
        return APIS[self.path](self.body, words, calls)

    def send(self, body, status=200, **headers):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        more = "".join(f"{name.replace('_', '-')}: {value}\r\n" for name, value in headers.items()).encode()
        head = b"HTTP/1.1 %d Mock\r\nContent-Type: application/json\r\n%bContent-Length: %d\r\n\r\n"
        self.transport.write(head % (status, more, len(data)) + data)

    def stream(self, packet):
        if not self.streaming:
            self.streaming = True
            self.transport.write(
                b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
            )
        self.transport.write(b"%x\r\n%b\r\n" % (len(packet), packet))

    async def answer(self, words=WORDS, calls=(), seconds=0):
        """Answer well, as the request asked, spread over so many seconds."""
        whole, events = self.reply(words, calls)
        clock = asyncio.get_running_loop().time
        started = clock()
        packets = events if self.body.get("stream") else [whole]
        for number, packet in enumerate(packets, 1):
            if seconds:
                await asyncio.sleep(started + seconds * number / len(packets) - clock())
            (self.send if packet is whole else self.stream)(packet)


class Connection(asyncio.Protocol):
    def __init__(self, upstream):
        self.upstream, self.buffer, self.task = upstream, b"", None

    def connection_made(self, transport):
        self.transport = transport
        self.upstream.transports.add(transport)
        self.upstream.stats["connections"] += 1

    def connection_lost(self, error):
        self.upstream.transports.discard(self.transport)
        if self.task:
            self.task.cancel()

    def data_received(self, data):
        self.buffer += data
        head, found, rest = self.buffer.partition(b"\r\n\r\n")
        first, *lines = head.decode("latin-1").split("\r\n")
        headers = {name.lower(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
        length = int(headers.get("content-length") or 0)
        if found and len(rest) >= length:
            self.buffer = rest[length:]
            exchange = Exchange(self.transport, first.split()[1], headers, rest[:length])
            self.task = asyncio.create_task(self.upstream.handle(exchange))


class MockUpstream:
    def __init__(
        self, host="127.0.0.1", port=0, seconds=0, words=WORDS, remember=True, tls=None, chat_only=False
    ):
        self.host, self.port, self.seconds, self.words, self.remember = host, port, seconds, words, remember
        self.tls, self.transports = tls, set()
        self.never_has = NOT_CHAT if chat_only else ()
        self.reset()

    def reset(self):
        self.script = self.usual
        self.lacks = self.never_has
        self.seen = []
        self.stats = dict.fromkeys(("requests", "active", "most_active", "hung_up", "connections"), 0)

    @property
    def url(self):
        return f"http://{self.host}:{self.port}/v1"

    async def usual(self, exchange):
        if exchange.path == "/v1/models":
            return exchange.send({"object": "list", "data": [{"id": MODEL, "object": "model"}]})
        if exchange.path == "/v1/embeddings":
            texts = enumerate(exchange.body["input"])
            data = [{"object": "embedding", "index": at, "embedding": [len(text), 0.5]} for at, text in texts]
            return exchange.send({"data": data, "model": MODEL, "usage": {"prompt_tokens": PROMPT_TOKENS}})
        if exchange.path not in APIS:
            return exchange.send({"error": {"message": "no such route"}}, 404)
        asked = re.search(rb"mock:seconds=(\d+(\.\d+)?)", exchange.raw)
        return await exchange.answer(self.words, seconds=float(asked[1]) if asked else self.seconds)

    async def handle(self, exchange):
        stats = self.stats
        if exchange.path == "/stats":
            exchange.send(stats)
            return
        if self.remember:
            self.seen.append(exchange)
        stats["requests"] += exchange.path != "/v1/models"
        stats["active"] += 1
        stats["most_active"] = max(stats["most_active"], stats["active"])
        try:
            if exchange.path in self.lacks:
                exchange.send(b"404 page not found", 404)
            else:
                await self.script(exchange)
            if exchange.streaming and not exchange.transport.is_closing():
                exchange.stream(b"")
        except asyncio.CancelledError:
            stats["hung_up"] += 1
        finally:
            stats["active"] -= 1

    async def serve(self, ready):
        self._loop, self._stop = asyncio.get_running_loop(), asyncio.Event()
        server = await self._loop.create_server(
            lambda: Connection(self), self.host, self.port, backlog=2048, ssl=self.tls
        )
        self.port = server.sockets[0].getsockname()[1]
        ready()
        await self._stop.wait()
        server.close()
        for transport in list(self.transports):
            transport.abort()
        await asyncio.sleep(0)

    def __enter__(self):
        ready = threading.Event()
        self._thread = threading.Thread(target=asyncio.run, args=[self.serve(ready.set)], daemon=True)
        self._thread.start()
        assert ready.wait(60)
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description="A stand-in for a model server. It prints its URL when ready."
    )
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--seconds", type=float, default=0, help="how long each reply takes")
    parser.add_argument("--words", type=int, help="how many text deltas a stream has")
    parser.add_argument("--chat-only", action="store_true", help="answer 404 to Responses and Messages")
    args = parser.parse_args()
    words = ("word ",) * args.words if args.words else WORDS
    upstream = MockUpstream(
        args.host, args.port, args.seconds, words, remember=False, chat_only=args.chat_only
    )
    with suppress(KeyboardInterrupt):
        asyncio.run(upstream.serve(lambda: print(upstream.url, flush=True)))

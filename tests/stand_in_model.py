"""A fixture that stands where a live model would. Run it as a script, with a host and a port.

It calls the first tool offered, answers anything else with text, and takes N seconds over a prompt that
starts with `wait N`. It prints the SHA-256 of each prompt as it arrives.
"""

import hashlib
import json
import os
import re
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "invented-upstream-key"
ANSWER = "The stand-in model answered."


def answer(request):
    if request.get("tools") and request["messages"][-1]["role"] == "user":
        name = request["tools"][0]["function"]["name"]
        function = {"name": name, "arguments": '{"sku": "WID-2044", "warehouse": "west"}'}
        calls = [{"id": "call_1", "type": "function", "function": function}]
        return {"content": None, "tool_calls": calls}, "tool_calls"
    return {"content": ANSWER}, "stop"


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.headers["Authorization"] != f"Bearer {KEY}":
            return self.reply(401, {"error": {"message": "Wrong key."}})
        prompt = [message["content"] for message in request["messages"] if message["role"] == "user"][-1]
        os.write(1, hashlib.sha256(prompt.encode()).hexdigest().encode() + b"\n")
        if wait := re.match(r"wait ([\d.]+)", prompt):
            time.sleep(float(wait[1]))
        message, reason = answer(request)
        choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": reason}
        usage = {"prompt_tokens": 20, "completion_tokens": 5, "total_tokens": 25}
        head = {"id": "stand-in", "object": "chat.completion", "created": 0, "model": request["model"]}
        return self.reply(200, {**head, "choices": [choice], "usage": usage})

    def reply(self, status, body):
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, *_):
        """The fault tests kill its client."""


if __name__ == "__main__":
    Server((sys.argv[1], int(sys.argv[2])), Handler).serve_forever()

"""The mock upstream as a whole class's live model: `python -m tests.stand_in_model HOST PORT`.

It wants its key, calls the first tool offered, and prints the SHA-256 of each prompt as it arrives.
"""

import asyncio
import hashlib
import sys

from tests.mock_upstream import MODEL, WORDS, MockUpstream

KEY = "invented-upstream-key"
SLOW_PROMPT = "Take your time."
ANSWER = "".join(WORDS)


def settings(url):
    return {"LABHOUR_UPSTREAM_URL": url, "LABHOUR_UPSTREAM_KEY": KEY, "LABHOUR_UPSTREAM_MODEL": MODEL}


class StandInModel(MockUpstream):
    async def usual(self, exchange):
        if exchange.headers.get("authorization") != f"Bearer {KEY}":
            return exchange.send({"error": {"message": "Wrong key."}}, 401)
        last = exchange.body.get("messages", [{}])[-1]
        if last.get("role") == "user":
            print(hashlib.sha256(last["content"].encode()).hexdigest(), flush=True)
            if last["content"] == SLOW_PROMPT:
                await asyncio.sleep(50)
            if tools := exchange.body.get("tools"):
                call = tools[0]["function"]["name"], {"sku": "WID-2044", "warehouse": "west"}
                return await exchange.answer(calls=[call])
        return await super().usual(exchange)


if __name__ == "__main__":
    asyncio.run(StandInModel(sys.argv[1], int(sys.argv[2]), remember=False).serve(lambda: None))

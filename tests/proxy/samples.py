"""Texts of the kinds that students send, for holding the estimate against real tokenizers.

To count them again: `uv run --no-project --with 'tokenizers<1' python tests/proxy/samples.py`.
"""

import base64
import hashlib
import json
import uuid

TOKENIZERS = ("HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2")

_NOISE = [hashlib.sha256(bytes([number])).digest() for number in range(60)]
_NUMBERS = [int.from_bytes(noise[:3]) for noise in _NOISE]
_SCHEMA = {
    "type": "object",
    "additionalProperties": False,
    "required": ["ticket_id", "fields"],
    "properties": {
        "ticket_id": {"type": "string", "pattern": "^TCK-[0-9]{6}$", "description": "The ticket to read."},
        "fields": {"type": "array", "items": {"type": "string", "enum": ["status", "assignee", "priority"]}},
    },
}

SAMPLES = {
    "English": (
        "You are a careful assistant in a warehouse. When someone asks how much of an item is left, look it "
        "up before you answer, and never guess. If the lookup fails, say what went wrong and suggest what "
        "they might try next. Keep each answer short, because the people who read it are usually busy, and "
        "mention which warehouse the figure came from. Questions about deliveries belong to another team."
    ),
    "Python": (
        "def clamp_span(start, end, limit):\n    if end < start or limit < 0:\n"
        "        raise ValueError('bad span')\n    return min(end, start + limit) - start\n\n\n"
        "for row in rows:\n    totals[row.name] += clamp_span(row.start, row.end, options.limit)\n"
    ),
    "JSON schema": json.dumps(_SCHEMA, separators=(",", ":")),
    "numeric JSON": json.dumps([{"id": number, "price": number % 9999 / 100} for number in _NUMBERS]),
    "digits": "".join(map(str, _NUMBERS)),
    "spaced digits": " ".join("".join(map(str, _NUMBERS))),
    "UUIDs": " ".join(str(uuid.UUID(bytes=noise[:16])) for noise in _NOISE),
    "hashes": "\n".join(noise.hex().upper() for noise in _NOISE),
    "base64": base64.b64encode(b"".join(_NOISE)).decode(),
    "random letters": "".join(chr(97 + byte % 26) for byte in b"".join(_NOISE)),
    "punctuation": "".join("!#$%&()*+,-./:;<=>?@[]^_{|}~"[byte % 28] for byte in b"".join(_NOISE)),
    "Chinese": "请查询东边仓库里还有多少零件。如果查不到就说明原因并且告诉我下一步应该怎么做。",
    "emoji": "".join(chr(0x1F600 + number % 64) for number in _NUMBERS),
}

if __name__ == "__main__":
    from tokenizers import Tokenizer

    tokenizers = [Tokenizer.from_pretrained(name) for name in TOKENIZERS]
    for kind, text in SAMPLES.items():
        print(f"{json.dumps(kind)}: {tuple(len(one.encode(text).ids) for one in tokenizers)},")

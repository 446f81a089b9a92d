"""A provider's key in an upload. Every key here is drawn by chance, and opens nothing."""

import base64
import json
import random
import string
import uuid
from pathlib import Path

import pytest

from labhour_core.errors import Refusal
from labhour_core.inputs.provider_keys import provider_keys
from tests.agents.kit import LAB
from tests.gates.kit import select, write
from tests.worlds.kit import SHOP, write_world

PLAIN, HEX = string.ascii_letters + string.digits, "0123456789abcdef"
FORMS = [
    ("sk-proj-", PLAIN + "-_", 156),
    ("sk-ant-api03-", PLAIN + "-_", 95),
    ("sk-or-v1-", HEX, 64),
    ("sk-", PLAIN, 48),
    ("sk-", HEX, 32),
    ("AIzaSy", PLAIN + "-_", 33),
    ("hf_", string.ascii_letters, 34),
    ("gsk_", PLAIN, 52),
    ("xai-", PLAIN, 80),
    ("MISTRAL_API_KEY = '", PLAIN, 32),
]


def drawn(start="sk-proj-", letters=PLAIN, length=156, seed=0):
    return start + "".join(random.Random(seed).choices(letters, k=length))


KEY = drawn()


@pytest.mark.parametrize("form", FORMS, ids=lambda form: f"{form[0]}{form[2]}")
def test_each_providers_keys_are_found(form):
    text = "\n".join(drawn(*form, seed) for seed in range(500))
    assert len({found.line for found in provider_keys(text.encode())}) == 500


@pytest.mark.parametrize(
    "data",
    [
        f"\n\n{KEY}".encode(),
        f"a\r\nb\r\n{KEY}\r\n".encode("utf-16"),
        f"é\rb\rkey={KEY}".encode("cp1252"),
        f"a\nb\nexport KEY=${{KEY:-{KEY}}}".encode(),
        json.dumps({"outputs": [f"my key:\n{KEY}\n"]}, indent=1).encode(),
        b"\x80\x04\n\xff\n\x00\x8c" + KEY.encode() + b"\x94",
    ],
    ids=["plain", "PowerShell", "old Mac", "shell", "notebook", "pickle"],
)
def test_a_key_is_refused_by_its_file_and_line_and_is_not_repeated(tmp_path, data):
    with pytest.raises(Refusal, match=r"^notes/key\.txt, line 3, holds") as raised:
        select(write_world(tmp_path, SHOP, toml=LAB), {"agent.py": b"", "notes/key.txt": data})
    assert raised.value.code == "key_in_packet" and KEY[8:16] not in raised.value.message


def test_an_ordinary_project_raises_no_alarm():
    rng = random.Random(1)
    lines = [
        *("sk-...", "sk-" + "x" * 48, "sk-proj-" + "X" * 100, "sk-ant-api03-" + "0" * 90, "hf_" + "x" * 34),
        "sk-proj-your-openai-api-key-goes-in-this-place",
        "sk-PasteYourOpenAIKeyInThisPlace0000000000",
        "sk-1234567890abcdef1234567890abcdef",
        "OPENAI_API_KEY = get_the_key_from_the_environment_or_fail()",
        f'<div id="sk-{uuid.UUID(int=rng.getrandbits(128))}" class="sk-toggleable__label-arrow-and-more">',
        "https://news.example/sk-hynix-reports-2024-q3-results-8f3a9b2c1d4e",
        drawn("task-", HEX, 40),
        drawn("sha256:", HEX, 64),
        drawn("OPENAI_API_KEY=lhs_", HEX, 48),
        drawn("OPENAI_API_KEY=lh_", string.ascii_lowercase + "23456789", 32),
        base64.encodebytes(rng.randbytes(3_000_000)).decode(),
        (Path(__file__).parents[2] / "uv.lock").read_text(),
    ]
    assert list(provider_keys("\n".join(lines).encode() + rng.randbytes(3_000_000))) == []


def test_a_key_that_is_not_sent_or_is_the_starters_own_refuses_nothing(tmp_path):
    lab = write_world(tmp_path, SHOP, toml=LAB)
    planted = {"agent.py": b"", "inbox.txt": drawn(seed=1).encode()}
    write(lab.folder / "starter", planted)
    kept_back = {".env": KEY.encode(), "key.txt": KEY.encode(), ".gitignore": b"key.txt"}
    assert select(lab, planted | kept_back) == planted

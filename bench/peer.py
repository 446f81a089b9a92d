"""LiteLLM as the peer: one worker, offline, on loopback, with its limits kept in a Redis of its own."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import requests

from bench.rig import running
from deploy import STATE
from deploy.shell import uv
from tests.helpers import eventually, free_ports

VERSION = "1.108.22"
_VENV = STATE / f"litellm-{VERSION}"
_OFFLINE = (
    *("LITELLM_LOCAL_MODEL_COST_MAP", "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS", "LITELLM_LOCAL_BLOG_POSTS"),
    *("LITELLM_LOCAL_AUTOROUTER_PRESETS", "LITELLM_LOCAL_POLICY_TEMPLATES", "LITELLM_TELEMETRY_DISABLED"),
    *("DISABLE_ADMIN_UI", "HF_HUB_OFFLINE"),
)
CALLS_AT_ONCE = 3
"""Not 1, since LiteLLM may give a call's place back after its reply has left."""
# Its own keys need Postgres. This accepts any key with no lookup, which is in its favour.
_AUTH = f"""
from litellm.proxy._types import UserAPIKeyAuth

async def any_key(request, api_key):
    return UserAPIKeyAuth(api_key=api_key, max_parallel_requests={CALLS_AT_ONCE}, tpm_limit=10**12)
"""


def _install() -> Path:
    command = _VENV / "bin/litellm"
    if not command.exists():
        print(f"Installing LiteLLM {VERSION} in {_VENV}.", file=sys.stderr)
        uv("make a venv", "venv", "--clear", "--python", sys.executable, _VENV)
        options = ["--python", str(_VENV), "--compile-bytecode"]
        uv("install LiteLLM", "pip", "install", *options, f"litellm[proxy]=={VERSION}")
    return command


@contextmanager
def litellm(folder: Path, upstream: str) -> Iterator[tuple[str, int]]:
    """Its base URL and its process id."""
    port, redis_port = free_ports(2)
    model: dict[str, object] = {"model": "openai/mock-model", "api_base": upstream, "api_key": "none"}
    model["use_chat_completions_api"] = True
    config = {
        "model_list": [{"model_name": "live", "litellm_params": model}],
        "litellm_settings": {"use_chat_completions_url_for_anthropic_messages": True},
        "router_settings": {"num_retries": 0},
        "general_settings": {
            "custom_auth": "auth.any_key",
            "master_key": f"sk-{os.urandom(16).hex()}",
            "coordination_redis": {"host": "127.0.0.1", "port": redis_port},
        },
    }
    folder.mkdir()
    (folder / "auth.py").write_text(_AUTH)
    (folder / "config.yaml").write_text(json.dumps(config))
    redis = ["redis-server", "--bind", "127.0.0.1", "--port", str(redis_port), "--save", ""]
    command = [str(_install()), "--config", "config.yaml", "--host", "127.0.0.1", "--port", str(port)]
    env = os.environ | dict.fromkeys(_OFFLINE, "True")
    with (
        (folder / "log").open("w") as log,
        running(redis, cwd=folder, stdout=log),
        running(command, cwd=folder, env=env, stdout=log, stderr=log) as process,
    ):
        url = f"http://127.0.0.1:{port}"

        def is_up() -> bool:
            assert process.poll() is None, (folder / "log").read_text()
            return requests.get(f"{url}/health/liveliness", timeout=5).ok

        eventually(is_up, seconds=180, ignoring=requests.RequestException)
        yield f"{url}/v1", process.pid

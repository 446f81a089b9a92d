"""llama.cpp with real small models, behind a real proxy. All are fetched once, into .pytest_cache."""

import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
import requests

from tests.helpers import eventually, free_ports
from tests.proxy.rig import CLASS_KEY, Service


def llama_server(cache):
    installed = cache / "llama.cpp/bin/llama-server"
    if found := shutil.which("llama-server") or shutil.which(installed):
        return found
    if not shutil.which("micromamba"):
        pytest.fail(
            "Put llama.cpp's llama-server on the PATH, or micromamba, which can fetch it.", pytrace=False
        )
    options = ["--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]
    subprocess.run(
        ["micromamba", "create", *options, "-p", cache / "llama.cpp", "llama.cpp=*=cpu*"], check=True
    )
    return installed


def weights(cache, script, *size):
    path = cache / f"{'-'.join([script, *size])}.gguf"
    if not path.exists():
        if not shutil.which("uv"):
            pytest.fail("Put uv on the PATH. It runs the script that fetches the model.", pytrace=False)
        subprocess.run(
            ["uv", "run", "--script", Path(__file__).with_name(f"{script}.py"), path, *size], check=True
        )
    return path


@contextmanager
def served(pytestconfig, folder, script, own_options, *size):
    cache = pytestconfig.cache.mkdir("live")
    [port] = free_ports(1)
    options = f"--host 127.0.0.1 --port {port} --api-key {CLASS_KEY} --parallel 1 --threads 1 {own_options}"
    command = [llama_server(cache), "--model", weights(cache, script, *size), *options.split()]
    log = folder / "server.log"
    with log.open("wb") as output, subprocess.Popen(command, stdout=output, stderr=output) as server:

        def is_up():
            assert server.poll() is None, log.read_text()
            return requests.get(f"http://127.0.0.1:{port}/health").ok

        try:
            eventually(is_up, 180, ignoring=requests.ConnectionError)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


@pytest.fixture(scope="session")
def model_url(pytestconfig, tmp_path_factory):
    with served(
        pytestconfig, tmp_path_factory.mktemp("llama"), "small_model", "--alias small --ctx-size 8192"
    ) as url:
        yield url


@pytest.fixture(scope="session")
def embedder_url(pytestconfig, tmp_path_factory):
    with served(pytestconfig, tmp_path_factory.mktemp("llama"), "embedding_model", "--embeddings") as url:
        yield url


@pytest.fixture(scope="session")
def tool_model_url(pytestconfig, tmp_path_factory):
    """A larger model, 1.8 GB once packed. With its own chat template it makes no calls."""
    template = Path(__file__).with_name("tool_calls.jinja").relative_to(Path.cwd())
    options = f"--alias tools --ctx-size 4096 --threads 2 --temp 0 --jinja --chat-template-file {template}"
    with served(pytestconfig, tmp_path_factory.mktemp("llama"), "small_model", options, "1.7B") as url:
        yield url


@pytest.fixture(scope="session")
def proxy(redis_server, model_url, tmp_path_factory):
    upstream = {"upstream_url": f"{model_url}/v1", "upstream_key": CLASS_KEY, "upstream_model": "small"}
    with Service(
        "proxy", redis_server.db.url, tmp_path_factory.mktemp("logs"), upstream_slots=1, **upstream
    ) as proxy:
        yield proxy


@pytest.fixture
def key(cast):
    cast.exercise(live="all")
    return cast.session(local_token_budget=30_000, timeout_seconds=120).api_key

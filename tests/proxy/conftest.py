"""Two proxies and a tool server on one Redis, with two slots at a mock upstream."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest

from tests.helpers import eventually
from tests.mock_upstream import MODEL, MockUpstream
from tests.proxy.rig import CLASS_KEY, Hold, Service


@pytest.fixture(scope="package")
def mock_server():
    with MockUpstream() as upstream:
        yield upstream


@pytest.fixture(scope="package")
def start_proxy(redis_server, mock_server, tmp_path_factory):
    upstream = {"upstream_url": mock_server.url, "upstream_key": CLASS_KEY, "upstream_model": MODEL}
    folder = tmp_path_factory.mktemp("logs")
    return partial(
        Service, "proxy", redis_url=redis_server.db.url, folder=folder, upstream_slots=2, **upstream
    )


@pytest.fixture(scope="package")
def proxies(start_proxy):
    first, second = start_proxy(), start_proxy()
    with first, second:
        yield first, second


@pytest.fixture(scope="package")
def several(redis_server, mock_server, tmp_path_factory):
    """A proxy with the models of several/models.toml."""
    path = tmp_path_factory.mktemp("several") / "models.toml"
    path.write_text(
        (Path(__file__).parent / "several" / path.name).read_text().replace("URL", mock_server.url)
    )
    keys = {"FIRST_KEY": CLASS_KEY, "SECOND_KEY": "invented-second-key"}
    with Service("proxy", redis_server.db.url, path.parent, env=keys, models=path) as proxy:
        yield proxy


@pytest.fixture
def upstream(mock_server):
    mock_server.reset()
    yield mock_server
    eventually(lambda: mock_server.stats["active"] == 0)


@pytest.fixture
def proxy(proxies, upstream, cast):
    """With the exercise `ex` open, and the live backend open to all."""
    cast.exercise(live="all")
    return proxies[0]


@pytest.fixture
def key(proxy, cast):
    return cast.session().api_key


@pytest.fixture
def pool():
    with ThreadPoolExecutor(64) as pool:
        yield pool


@pytest.fixture
def hold(upstream, pool):
    upstream.script = hold = Hold()
    yield hold
    hold.release()

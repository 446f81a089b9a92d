"""Here the proxy is the one with the models of models.toml."""

import pytest


@pytest.fixture
def proxy(several, upstream, cast):
    cast.exercise(live="all", bands={"timeout_seconds": [1, 120]})
    return several


@pytest.fixture
def key(proxy, cast):
    return cast.session(local_token_budget=50_000).api_key

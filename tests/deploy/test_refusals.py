"""What every service does with a request that it refuses unread."""

import json
import urllib.error
import urllib.request

import pytest

from labhour_core.limits import MIB


@pytest.mark.parametrize(
    ("service", "path"),
    [
        ("url", "/api/exercises/none/submissions"),
        ("tools_url", "/s/none/inventory/lookup"),
        ("proxy_url", "/v1/chat/completions"),
    ],
)
def test_a_client_that_sends_all_before_it_reads_gets_the_refusal_and_no_reset(stack, service, path):
    """urllib is one, and asks for the connection to be closed."""
    with pytest.raises(urllib.error.HTTPError) as caught:
        urllib.request.urlopen(getattr(stack, service) + path, b" " * 16 * MIB, timeout=60)
    with caught.value as reply:
        assert reply.status in (401, 404, 413) and json.load(reply)["error"]

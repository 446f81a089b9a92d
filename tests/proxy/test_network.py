"""An upstream with a private certificate, behind a campus's outbound proxy."""

import base64

import pytest

from tests.campus import HOST, Gate, certificates, serving
from tests.mock_upstream import MockUpstream
from tests.proxy.rig import code_of


@pytest.fixture(scope="module")
def campus(tmp_path_factory):
    made = certificates(tmp_path_factory.mktemp("certificates"), HOST)
    with MockUpstream(tls=serving(made)) as secure, Gate(secure.port) as gate:
        yield made.authority, secure, gate


@pytest.fixture
def key(cast):
    cast.exercise(live="all")
    return cast.session().api_key


def test_a_call_goes_through_the_outbound_proxy_to_a_private_certificate(start_proxy, campus, key):
    authority, secure, gate = campus
    env = {"HTTPS_PROXY": f"http://zoe:p%40ss@127.0.0.1:{gate.port}"}
    with start_proxy(env=env, upstream_url=f"https://{HOST}/v1", upstream_ca=authority) as proxy:
        assert [code_of(proxy.call(key, stream=stream)) for stream in (False, True, False)] == [None] * 3
    assert gate.asked[0].startswith(f"CONNECT {HOST}:443 ")
    assert base64.b64encode(b"zoe:p@ss").decode() in gate.asked[0]
    assert len(gate.asked) < 3
    assert secure.seen[0].headers["host"] == HOST and "proxy-authorization" not in secure.seen[0].headers


def test_a_certificate_that_is_not_trusted_is_named_as_the_cause(start_proxy, campus, key, store):
    _, secure, gate = campus
    secure.reset()
    env = {"https_proxy": f"127.0.0.1:{gate.port}"}
    with start_proxy(env=env, upstream_url=f"https://{HOST}/v1") as proxy:
        assert "certificate that is not trusted" in proxy.call(key).text
        found = proxy.get("", f"/internal/upstream?token={store.probes.issue()}").json()
    assert "LABHOUR_UPSTREAM_CA" in found["message"]
    assert not secure.seen and store.sessions.status(key)["turns_used"] == 0

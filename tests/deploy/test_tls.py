"""LABHOUR_TLS, with a real Caddy in front of a class whose model is behind a campus's outbound proxy."""

import asyncio
import json
import re
import socket
import ssl

import anthropic
import httpx2
import psutil
import pytest
import requests

from deploy import config, docker_mode, tls
from labhour.client import Client
from labhour_core.errors import Refusal, Unchecked
from tests.campus import HOST, Gate, certificates, serving
from tests.containers import docker, port_settings, require_engine
from tests.deploy.classes import checkout_in
from tests.helpers import envelope, eventually, free_ports
from tests.mock_upstream import WORDS, MockUpstream, chunk

KEY = "invented-campus-key"


@pytest.fixture
def given(tmp_path):
    made = certificates(tmp_path, "*.example.edu")
    files = {"LABHOUR_TLS_CERT": str(made.certificate), "LABHOUR_TLS_KEY": str(made.key)}
    return made, {"LABHOUR_MODE": "docker", "LABHOUR_TLS": "lab.example.edu", **files}


def test_without_the_setting_nothing_is_added():
    assert not [name for name in docker_mode.environment({}) if "TLS" in name or "PUBLIC" in name]
    assert not any("caddy" in word for word in docker_mode.compose({}))


@pytest.mark.parametrize(
    ("typed", "url", "source", "bind"),
    [
        ("lab.example.edu", "https://lab.example.edu", "public", "0.0.0.0"),
        ("https://Lab.example.edu:443/", "https://lab.example.edu", "public", "0.0.0.0"),
        ("lab.example.edu:8443", "https://lab.example.edu:8443", "internal", "0.0.0.0"),
        ("192.168.1.20", "https://192.168.1.20", "internal", "0.0.0.0"),
        ("teacher.local", "https://teacher.local", "internal", "0.0.0.0"),
        ("localhost:8443", "https://localhost:8443", "internal", "127.0.0.1"),
    ],
)
def test_the_address_decides_who_signs_and_who_can_reach_it(typed, url, source, bind):
    env = docker_mode.environment({"LABHOUR_TLS": typed})
    assert (env["LABHOUR_PUBLIC_TOOLS_URL"], env["TLS_SOURCE"], env["TLS_BIND"]) == (
        f"{url}/tools",
        source,
        bind,
    )


@pytest.mark.parametrize(
    ("changed", "words"),
    [
        *(
            ({"LABHOUR_TLS": typed}, "such as lab.example.edu")
            for typed in ("true", "a b", "a/b", "a:0", "{x}")
        ),
        ({"LABHOUR_TLS": "lab.example.edu:8000"}, "port of one of the class's services"),
        ({"LABHOUR_TLS": "a.lab.example.edu"}, r"is for \*.example.edu, and not for a.lab"),
        ({"LABHOUR_TLS": ""}, "needs LABHOUR_TLS too"),
        ({"LABHOUR_MODE": "local"}, "needs containers"),
        ({"LABHOUR_PUBLIC_PROXY_URL": "https://other"}, "LABHOUR_PUBLIC_"),
        ({"LABHOUR_TLS_KEY": ""}, "holds no key"),
        ({"LABHOUR_TLS_CERT": __file__}, "holds no certificate"),
        ({"LABHOUR_TLS_CERT": "nowhere.pem"}, "does not exist"),
    ],
)
def test_a_wrong_setting_is_named(given, changed, words):
    with pytest.raises(Refusal, match=words):
        tls.check(given[1] | changed)


def test_the_key_of_another_certificate_is_refused(given):
    made, values = given
    certificate = made.certificate.read_bytes()
    certificates(made.key.parent, "*.example.edu").certificate.write_bytes(certificate)
    with pytest.raises(Refusal, match="not the key of the certificate"):
        tls.check(values)


def test_one_file_in_any_order_and_as_windows_saves_it_gives_the_same_chain(given):
    made, values = given
    clean = tls.for_compose(config.parse(values))
    whole = "".join(path.read_text() for path in (made.key, made.authority, made.certificate))
    made.certificate.write_bytes(whole.replace("\n", "\r\n").encode("utf-16"))
    found = tls.for_compose(config.parse(values | {"LABHOUR_TLS_KEY": ""}))
    assert found == clean | {"TLS_CERTIFICATE": clean["TLS_CERTIFICATE"] + made.authority.read_text()}


@pytest.fixture
def campus(tmp_path):
    """The model, and the lines of .env that reach it."""
    require_engine()
    made = certificates(tmp_path, HOST)
    made.authority.chmod(0o644)
    (tmp_path / "models.toml").write_text(
        f'upstreams.campus = {{ url = "https://{HOST}/v1", key_env = "CAMPUS_KEY" }}\n'
        'models.small = { upstream = "campus" }\n'
    )
    # Where a container finds its host. Docker Desktop has no such interface, and leads to loopback.
    addresses = [
        one.address for one in psutil.net_if_addrs().get("docker0", ()) if one.family == socket.AF_INET
    ]
    bridge = next(iter(addresses), "127.0.0.1")
    with MockUpstream(tls=serving(made)) as model, Gate(model.port, bridge) as gate:
        lines = f"LABHOUR_MODELS={tmp_path}/models.toml\nLABHOUR_UPSTREAM_CA={made.authority}\n"
        yield model, f"{lines}CAMPUS_KEY={KEY}\nHTTPS_PROXY=http://localhost:{gate.port}\n"


def use_everything(url, authority, instructor_key, student_key, model):
    """A page's form, a session, a stream that is hung up on, an SDK and a tool, all on the one address."""
    with requests.Session() as http:
        http.trust_env, http.verify = False, str(authority)
        page = http.get(url)
        form = {
            "do": "sign_in",
            "key": instructor_key,
            "csrf_token": re.search('csrf_token" value="([^"]+)', page.text)[1],
        }
        signed_in = http.post(page.url, data=form, headers={"Referer": page.url, "Origin": url})
        assert "Sign out" in signed_in.text and all(cookie.secure for cookie in http.cookies)
        assert http.get(f"{url}/internal/upstream").status_code == 404

        http.headers["Authorization"] = f"Bearer {student_key}"
        session = http.post(f"{url}/v1/sessions", json=envelope(timeout_seconds=120)).json()
        assert (session["base_url"], session["tools_url"].rpartition("/s/")[0]) == (
            f"{url}/v1",
            f"{url}/tools",
        )
        lookup = {"sku": "WID-2044", "warehouse": "east"}
        assert http.post(f"{session['tools_url']}/inventory/lookup", json=lookup).json()["qty"] == 12

        model.reset()
        hello = [{"role": "user", "content": "Hello."}]
        trusting = httpx2.Client(verify=ssl.create_default_context(cafile=authority))
        with anthropic.Anthropic(base_url=url, api_key=session["api_key"], http_client=trusting) as client:
            said = client.messages.create(model="small", max_tokens=20, messages=hello)
        assert said.content[0].text == "".join(WORDS)
        assert model.seen[0].headers["authorization"] == f"Bearer {KEY}"

        async def one_word_then_silence(exchange):
            exchange.stream(chunk({"content": "First"}))
            await asyncio.Future()

        model.script = one_word_then_silence
        http.headers["Authorization"] = f"Bearer {session['api_key']}"
        body = {"model": "live", "messages": hello, "stream": True}
        with http.post(f"{url}/v1/chat/completions", json=body, stream=True, timeout=60) as reply:
            assert b"First" in next(reply.iter_content(None))
        eventually(lambda: model.stats["hung_up"] == 1)


@pytest.mark.slow
@pytest.mark.containers
@pytest.mark.timeout(1200)
def test_a_class_works_on_one_address_with_caddys_certificate_and_then_the_instructors(campus, tmp_path):
    (model, lines), [port] = campus, free_ports(1)
    url = f"https://localhost:{port}"
    with checkout_in(tmp_path / "class") as checkout:
        checkout.env_file.write_text(lines)
        welcome = checkout.make("up", LABHOUR_TLS=f"localhost:{port}", **port_settings()).stdout
        assert f"Sign in at {url} " in welcome and "class-ca.crt" in welcome
        stack, authority = checkout.stack, checkout.folder / ".labhour/class-ca.crt"
        student_key = stack.enrol("s1")["s1"]
        stack.open("two-clock", "ex", 'live = "all"')
        with pytest.raises(Unchecked, match="certificate that this machine does not trust"):
            Client(url, student_key).status()
        assert requests.get(f"{url}/class-ca.crt", verify=authority).text == authority.read_text()
        use_everything(url, authority, stack.key, student_key, model)

        made = certificates(checkout.folder, "localhost")
        made.key.chmod(0o600)
        welcome = checkout.make("up", LABHOUR_TLS_CERT="certificate.pem", LABHOUR_TLS_KEY="key.pem").stdout
        assert "class-ca.crt" not in welcome
        use_everything(url, made.authority, stack.key, student_key, model)

        label = f"--filter=label=com.docker.compose.project={checkout.values['LABHOUR_CLASS']}"
        running = json.loads(docker("inspect", *docker("ps", "-q", label).split()))
        facts = {one["Config"]["Labels"]["com.docker.compose.service"]: one for one in running}
        for secret, holder in ((KEY, "proxy"), ("PRIVATE KEY", "caddy")):
            assert [name for name in facts if secret in json.dumps(facts[name])] == [holder]
        assert (facts["caddy"]["Config"]["User"], facts["caddy"]["HostConfig"]["CapDrop"]) == (
            "10001:10001",
            ["ALL"],
        )
        public = ["-e", "TLS_SOURCE=public", "-e", "TLS_HOST=lab.example.edu", facts["caddy"]["Id"]]
        assert '"module":"acme"' in docker("exec", *public, "caddy", "adapt", "--config", "/etc/Caddyfile")

        checkout.make("down")
        assert not docker("ps", "-q", label)

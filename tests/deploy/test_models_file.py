"""LABHOUR_MODELS, from the instructor's file to what each service is told."""

import json

import pytest

from deploy import config, docker_mode, live
from labhour_core.errors import Refusal
from labhour_core.models.offer import Price
from labhour_core.models.upstreams import ModelsFile, outbound_proxy
from labhour_core.settings import Settings
from labhour_ops.serving import children
from labhour_ops.serving.host import StackSettings

FILE = """\
# Zoë's class
[upstreams.campus]
url = "https://llm.example.edu/v1/"
key_env = "LANGUAGE_KEY"
slots = 3
[upstreams.desk]
url = "http://localhost:11434/v1"
[models.small]
upstream = "campus"
model = "gpt-4.1-mini"
input_per_million = 0.40
cached_input_per_million = 0.10
output_per_million = 1.60
[models.nomic]
upstream = "desk"
kind = "embeddings"
"""
KEY = "invented-campus-key"


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setenv("LANGUAGE_KEY", KEY)
    (path := tmp_path / "models.toml").write_text(FILE)
    return path


def test_the_file_gives_models_in_order_with_their_prices_and_slots(path):
    offer = Settings(models=path).offer
    small, nomic = offer.models
    assert offer.slots == {"campus": 3, "desk": 8}
    assert (small.model, nomic.model, nomic.kind, nomic.price) == (
        "gpt-4.1-mini",
        "nomic",
        "embeddings",
        None,
    )
    assert small.price == Price(input=0.40, cached_input=0.10, cache_write=0.50, output=1.60)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_the_file_reads_the_same_however_it_was_saved(path, encoding):
    clean = ModelsFile.read(path)
    path.write_bytes(FILE.replace("\n", "\r\n").encode(encoding))
    assert ModelsFile.read(path) == clean


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("slots = 3", "slot = 3", "upstreams.campus.slot: unknown key"),
        ("slots = 3", f'key = "{KEY}"', "upstreams.campus.key: unknown key"),
        ('"LANGUAGE_KEY"', f'"{KEY}"', "not the key itself"),
        ('"LANGUAGE_KEY"', '"LABHOUR_KEY"', "must not start with LABHOUR_"),
        ('"LANGUAGE_KEY"', '"OTHER_KEY"', "Put OTHER_KEY=... in .env"),
        ('upstream = "desk"', 'upstream = "dsek"', "must be one of campus, desk"),
        ("output_per_million = 1.60", "", "needs output_per_million"),
        ("1.60", "-1", "output_per_million"),
        ("1.60", "nan", "output_per_million"),
        ("1.60", '"$1.60"', "output_per_million"),
        ("1.60", "1,60", "not valid TOML"),
        ("models.small", "models.live", "labhour's own"),
        ("slots = 3", 'apis = ["chats"]', "upstreams.campus.apis"),
        ("slots = 3", 'pass_fields = ["n_predict"]', "would let a student choose"),
        ('kind = "embeddings"', "tiers = [{ above = 9 }]", "tiers.*input_per_million"),
        ("https://llm", "llm", "must start with http"),
        ("11434", "eleven", "upstreams.desk.url"),
    ],
)
def test_a_mistake_is_named_and_no_key_is_repeated(path, old, new, words):
    path.write_text(FILE.replace(old, new))
    with pytest.raises(Refusal, match=words) as caught:
        Settings(models=path).upstreams({"LANGUAGE_KEY": KEY})
    assert KEY not in caught.value.message


def test_both_forms_at_once_are_refused(path):
    with pytest.raises(Refusal, match="both set"):
        live.check({"LABHOUR_MODELS": str(path), "LABHOUR_UPSTREAM_URL": "http://localhost/v1"})


def test_of_a_served_class_only_the_proxy_has_keys_and_addresses(path, tmp_path):
    everyone = [
        one for tier in children.tiers(StackSettings(models=path), tmp_path, "k", True) for one in tier
    ]
    for secret in (KEY, "llm.example.edu"):
        assert {child.name for child in everyone if secret in str(child.env)} == {"proxy"}
    told = {child.name for child in everyone if "gpt-4.1-mini" in str(child.env)}
    assert told == {"proxy", "tools", "console", "grader"}


def test_containers_get_the_key_from_the_env_file_and_reach_localhost_on_the_host(path, tmp_path):
    (env_file := tmp_path / ".env").write_text("LANGUAGE_KEY='from-$FILE'\n")
    assert config.variables({}, env_file)["LANGUAGE_KEY"] == "from-$FILE"
    env = docker_mode.environment({"LABHOUR_MODELS": str(path)})
    upstreams = json.loads(env["LABHOUR_WIRED_UPSTREAMS"])
    assert upstreams["campus"]["key"] == KEY and KEY not in env["LABHOUR_WIRED_OFFER"]
    assert upstreams["desk"]["url"] == "http://host.docker.internal:11434/v1"


@pytest.mark.parametrize(
    ("url", "variables", "proxy"),
    [
        ("https://llm.example.edu", {"HTTPS_PROXY": "gate:3128"}, "http://gate:3128"),
        ("https://llm.example.edu", {"https_proxy": "http://a:b@gate"}, "http://a:b@gate"),
        ("https://llm.example.edu", {"HTTPS_PROXY": "gate", "NO_PROXY": "x, .example.edu"}, None),
        ("http://llm.example.edu", {"HTTPS_PROXY": "gate"}, None),
        ("http://localhost:11434", {"HTTP_PROXY": "gate"}, None),
    ],
)
def test_the_usual_variables_choose_an_outbound_proxy(url, variables, proxy):
    assert outbound_proxy(url, variables) == proxy


def test_a_file_that_holds_no_certificate_is_named(path):
    with pytest.raises(Refusal, match="not a file of certificates"):
        live.check({"LABHOUR_UPSTREAM_CA": str(path)})

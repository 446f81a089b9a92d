import pytest

from deploy import config, docker_mode, tools
from labhour_core.errors import Refusal

CLEAN = "# Ours\nLABHOUR_BIND=0.0.0.0\nLABHOUR_UPSTREAM_KEY=invented-$HOME\n"


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode(),
        CLEAN.rstrip().encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace("LABHOUR", "export LABHOUR").replace("=", " = ").encode(),
        b"LABHOUR_BIND=\"0.0.0.0\"  # the room\n\nLABHOUR_UPSTREAM_KEY='invented-$HOME'  \n",
    ],
)
def test_an_env_file_reads_the_same_however_it_was_saved_and_can_be_added_to(tmp_path, saved):
    (path := tmp_path / ".env").write_bytes(saved)
    values = {"LABHOUR_BIND": "0.0.0.0", "LABHOUR_UPSTREAM_KEY": "invented-$HOME"}
    assert config.read(path) == values
    config.write(values | {"LABHOUR_GRADERS": "2"}, path)
    assert config.read(path) == values | {"LABHOUR_GRADERS": "2"}


@pytest.mark.parametrize("value", ["", "a b", "it's", 'say "x"', "a #b", "$x ${y}", "back\\slash\\", "Zoë"])
def test_writing_keeps_any_value_and_the_comments(tmp_path, value):
    (path := tmp_path / ".env").write_text("# Ours\n\nLABHOUR_LABS=old\nTZ=UTC\n")
    config.write({"LABHOUR_LABS": value}, path)
    assert config.read(path) == {"LABHOUR_LABS": value}
    assert path.read_text().startswith("# Ours\n\nLABHOUR_LABS=") and path.read_text().endswith("\nTZ=UTC\n")


def test_a_broken_line_is_named_but_not_repeated(tmp_path):
    (path := tmp_path / ".env").write_text("LABHOUR_BIND=0.0.0.0\n\nLABHOUR_UPSTREAM_KEY: invented\n")
    with pytest.raises(Refusal, match="Line 3 of") as caught:
        config.read(path)
    assert "invented" not in caught.value.message


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"LABHOUR_UPSTREAM_ULR": "x"}, "Did you mean LABHOUR_UPSTREAM_URL"),
        ({"labhour_bind": "x"}, "Did you mean LABHOUR_BIND"),
        ({"LABHOUR_MODE": "cloud"}, "LABHOUR_MODE: .*'docker' or 'local'"),
        ({"LABHOUR_CONSOLE_PORT": "70000"}, "LABHOUR_CONSOLE_PORT"),
        ({"LABHOUR_KEY": "short"}, "LABHOUR_KEY: .*at least 20"),
        ({"LABHOUR_REDIS_PASSWORD": "a@b"}, "LABHOUR_REDIS_PASSWORD"),
    ],
)
def test_a_wrong_setting_is_named(values, words):
    with pytest.raises(Refusal, match=words):
        config.parse(values)


def test_each_new_class_has_its_own_name_and_secrets_and_then_keeps_them():
    one, other = config.completed({}), config.completed({})
    assert all(
        one[name] != other[name] for name in ("LABHOUR_CLASS", "LABHOUR_KEY", "LABHOUR_REDIS_PASSWORD")
    )
    assert config.completed(one) == one


def test_a_shell_signed_in_to_another_class_does_not_change_this_one(monkeypatch):
    for name in ("LABHOUR_KEY", "LABHOUR_URL", "LABHOUR_CLASS", "COMPOSE_PROJECT_NAME"):
        monkeypatch.setenv(name, "another")
    values = config.completed(config.given())
    assert "another" not in config.environment(values).values()


def test_a_model_on_localhost_is_reached_on_the_containers_host():
    env = docker_mode.environment({"LABHOUR_UPSTREAM_URL": "http://localhost:11434/v1"})
    assert env["LABHOUR_UPSTREAM_URL"] == "http://host.docker.internal:11434/v1"


@pytest.mark.parametrize(
    ("plan", "fix"),
    [
        (tools.plan_redis, "sudo apt-get install redis-server"),
        (tools.plan_compose, "https://docs.docker.com/compose/install/"),
        (tools.plan_mmdebstrap, "make base-image"),
    ],
)
def test_a_tool_that_cannot_be_installed_gets_one_line_with_the_fix(monkeypatch, tmp_path, plan, fix):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(Refusal, match=fix):
        plan()


@pytest.mark.parametrize(
    ("typed", "names"),
    [
        ("langgraph  numpy==2.2.0", ["langgraph", "numpy==2.2.0"]),
        ("langgraph, numpy >= 2,<3", ["langgraph", "numpy>=2,<3"]),
        ("pydantic-ai-slim[openai, mcp],rich", ["pydantic-ai-slim[openai,mcp]", "rich"]),
    ],
)
def test_the_sandboxs_packages_are_read_however_they_are_typed(typed, names):
    assert config.parse({"LABHOUR_SANDBOX_PACKAGES": typed}).sandbox_packages.split() == names


@pytest.mark.parametrize("typed", ["-r requirements.txt", "./local", "numpy=2"])
def test_only_names_are_taken_for_the_sandboxs_packages(typed):
    with pytest.raises(Refusal, match=r"LABHOUR_SANDBOX_PACKAGES: .* is not a package's name"):
        config.parse({"LABHOUR_SANDBOX_PACKAGES": typed})

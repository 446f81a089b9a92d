"""The Makefile, in copies of the checkout."""

import json
import os
import shutil
import socket
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest
import requests

from labhour import Client
from labhour_core.labs.packets import pack
from tests.containers import docker, port_settings, require_engine
from tests.deploy.classes import SLOW_LAB, checkout_in, copy_checkout, write_slow_lab
from tests.helpers import free_ports

pytestmark = pytest.mark.timeout(600)


@pytest.fixture
def checkout(tmp_path):
    with checkout_in(tmp_path / "my class") as checkout:
        yield checkout


def test_each_preflight_failure_is_one_line_and_changes_nothing(checkout):
    ports = port_settings()
    with socket.create_server(("127.0.0.1", int(ports["LABHOUR_PROXY_PORT"]))):
        assert "is in use. Stop the program that has it, or set LABHOUR_PROXY_PORT" in checkout.refusal(
            "up", **ports
        )
    same = ports | {"LABHOUR_TOOLS_PORT": ports["LABHOUR_PROXY_PORT"]}
    assert "are both" in checkout.refusal("up", **same)
    assert "not a folder" in checkout.refusal("up", LABHOUR_LABS="nowhere", **ports)
    assert "Run `make up`" in checkout.refusal("logs")

    checkout.env_file.write_text("LABHOUR_MODE=docker\nLABHOUR_CLASS=labhour-test-never-started\n")
    for target in ("up", "down"):
        assert "This class lives in Docker, but" in checkout.refusal(target, env=checkout.no_engine, **ports)
    checkout.env_file.unlink()
    assert not checkout.data_home.exists()


def test_without_an_engine_the_class_runs_as_processes_and_stays_that_way(checkout, tmp_path):
    ports = port_settings()
    with ThreadPoolExecutor() as pool:
        both = pool.map(lambda _: checkout.make("up", env=checkout.no_engine, **ports), range(2))
    [first] = [one for one in both if "this class runs as local processes" in one.stderr]
    assert checkout.stack.url in first.stdout and checkout.stack.key not in first.stdout + first.stderr
    assert stat.S_IMODE(checkout.env_file.stat().st_mode) == 0o600
    key = checkout.stack.enrol("s1")["s1"]
    saved, lock = checkout.values, Path(checkout.values["LABHOUR_DATA"], "class/serve.lock")
    server = lock.read_text()

    checkout.make("up")
    assert (checkout.values, lock.read_text()) == (saved, server)

    with checkout_in(tmp_path / "copy") as copy:
        shutil.copy(checkout.env_file, copy.env_file)
        assert "is a copy of" in copy.refusal("up") and "is a copy of" in copy.refusal("down")

    port = port_settings()["LABHOUR_CONSOLE_PORT"]
    checkout.env_file.write_text(checkout.env_file.read_text() + f"LABHOUR_CONSOLE_PORT={port}\n")
    checkout.make("up")
    assert checkout.values["LABHOUR_URL"] == f"http://127.0.0.1:{port}"
    assert (checkout.values["LABHOUR_MODE"], checkout.stack.key) == ("local", saved["LABHOUR_KEY"])
    checkout.stack.labhour("status", key=key)
    assert '"request_id"' in checkout.make("logs", SERVICE="console").stdout

    checkout.make("down")
    with pytest.raises(requests.ConnectionError):
        requests.get(f"{checkout.stack.url}/healthz")


def test_cleaning_or_deleting_the_checkout_loses_nothing(checkout, tmp_path):
    models = f'[upstreams.own]\nurl = "http://127.0.0.1:{free_ports(1)[0]}/v1"\nkey_env = "OWN_KEY"\n'
    models += '[models.small]\nupstream = "own"\nmodel = "small"\n'
    (checkout.folder / "models.toml").write_text(models)
    checkout.env_file.write_text("# Mine\nOWN_KEY=invented\n")
    checkout.make("up", LABHOUR_MODE="local", LABHOUR_MODELS="models.toml", **port_settings())
    key, env = checkout.stack.enrol("s1")["s1"], checkout.env_file.read_text()

    shutil.rmtree(checkout.folder)
    copy_checkout(checkout.folder)
    assert "Found your class again" in checkout.make("up").stderr
    assert (checkout.env_file.read_text(), (checkout.folder / "models.toml").read_text()) == (env, models)
    checkout.stack.labhour("status", key=key)

    with checkout_in(tmp_path / "another clone") as clone:
        assert "no class yet" in clone.make("down").stdout
        instructors_key = checkout.stack.key
        shutil.rmtree(checkout.folder)
        clone.make("up")
        assert (clone.stack.key, clone.values["LABHOUR_MODE"]) == (instructors_key, "local")
        clone.stack.labhour("status", key=key)
        clone.stack.labhour("audit")


def become(folder, user):
    """In this order, since the user may not be let through the folders above."""
    os.chdir(folder)
    os.setuid(user)


@pytest.mark.slow
@pytest.mark.containers
def test_make_up_builds_starts_and_follows_changes_to_its_settings(checkout):
    require_engine()
    assert "in containers" in checkout.make("up", **port_settings()).stdout
    name, key = checkout.values["LABHOUR_CLASS"], checkout.stack.enrol("s1")["s1"]

    def running(service=""):
        labels = [f"project={name}", *([f"service={service}"] if service else [])]
        return sorted(docker("ps", "-q", *(f"--filter=label=com.docker.compose.{x}" for x in labels)).split())

    def published_on():
        bindings = json.loads(docker("inspect", *running("console")))[0]["HostConfig"]["PortBindings"]
        return [binding["HostIp"] for port in bindings.values() for binding in port]

    assert published_on() == ["127.0.0.1"]
    before = running()
    checkout.env_file.unlink()
    checkout.make("up")
    assert running() == before

    checkout.env_file.write_text(checkout.env_file.read_text() + "LABHOUR_GRADERS=2\n")
    labs = write_slow_lab(checkout.folder / "labs of mine")
    assert "open to the room" in checkout.make("up", LABHOUR_BIND="0.0.0.0", LABHOUR_LABS=labs).stdout
    assert (published_on(), len(running("grader"))) == (["0.0.0.0"], 2)
    checkout.stack.labhour("status", key=key)
    assert '"request_id"' in checkout.make("logs", SERVICE="console").stdout

    # The tests' own user, which may be root, and where they can, another.
    for owner in {os.getuid(), os.getuid() or 4321}:
        shutil.rmtree(labs)
        write_slow_lab(labs)
        subprocess.run(["chmod", "-R", "go=", labs], check=True)
        subprocess.run(["chown", "-R", str(owner), labs], check=True)
        checkout.make("up")
        assert [path for path in (labs, *labs.rglob("*")) if path.stat().st_mode & stat.S_IRWXO] == []
        checkout.stack.open(SLOW_LAB, f"of-{owner}")

        edit = ["sh", "-c", f"echo {owner} > starter/new.txt"]
        subprocess.run(edit, preexec_fn=partial(become, labs / SLOW_LAB, owner), umask=0o077, check=True)
        with closing(Client(checkout.stack.url, key)) as client:
            assert client.lab_files(SLOW_LAB)["starter/new.txt"] == f"{owner}\n".encode()
            assert client.wait_for(client.submit(f"of-{owner}", pack({})))["verdict"] == "fail"
        checkout.stack.labhour("audit")
        for service in ("console", "proxy", "tools", "grader"):
            assert docker("exec", running(service)[0], "id", "-u").strip() == str(owner or 10001)

    checkout.make("down")
    assert running() == []

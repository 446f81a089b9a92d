"""What the engine and the kernel say of the running containers."""

import json

import pytest

from tests import stand_in_model
from tests.containers import SERVICES, docker

pytestmark = pytest.mark.containers
SETUID, SETGID, KILL = 1 << 7, 1 << 6, 1 << 5


@pytest.fixture(scope="module")
def inspected(containers):
    return {service: containers.inspect(service) for service in SERVICES}


@pytest.mark.parametrize("service", SERVICES)
def test_a_container_is_unprivileged_read_only_watched_and_bounded(containers, inspected, service):
    lines = containers.exec(service, "cat", "/proc/1/status").stdout.decode().splitlines()
    status = {name: value.split() for name, _, value in (line.partition(":") for line in lines)}
    uid, capabilities = ("0", SETUID | SETGID | KILL) if service == "sandbox" else ("10001", 0)
    assert (status["Uid"][0], int(status["CapBnd"][0], 16), status["NoNewPrivs"]) == (
        uid,
        capabilities,
        ["1"],
    )
    assert b"Read-only" in containers.exec(service, "touch", "/var/tmp/file").stderr

    host = inspected[service]["HostConfig"]
    assert host["Init"] and host["PidsLimit"] and host["LogConfig"]["Config"]["max-size"]
    assert host["RestartPolicy"]["Name"] == "unless-stopped"
    assert inspected[service]["Config"]["Healthcheck"]["Test"]
    assert not any(mount["RW"] for mount in inspected[service]["Mounts"] if mount["Type"] == "bind")


def test_each_secret_is_only_where_it_is_needed(containers, inspected):
    def holders(secret):
        return {service for service, facts in inspected.items() if secret in json.dumps(facts)}

    assert holders(stand_in_model.KEY) == {"proxy"}
    assert holders(containers.key) == {"console"}
    assert holders(containers.values["LABHOUR_REDIS_PASSWORD"]) == set(SERVICES) - {"sandbox"}


def test_only_the_http_services_are_published_or_have_a_route_out(containers, inspected):
    web = {"proxy", "tools", "console"}
    assert {service for service, facts in inspected.items() if facts["HostConfig"]["PortBindings"]} == web
    networks = {service: set(facts["NetworkSettings"]["Networks"]) for service, facts in inspected.items()}
    assert networks["redis"] == networks["grader"] == {f"{containers.name}_store"}
    assert networks["sandbox"] == {"none"}
    assert json.loads(docker("network", "inspect", f"{containers.name}_store"))[0]["Internal"]
    assert b"host.docker.internal" in containers.exec("proxy", "cat", "/etc/hosts").stdout


def test_redis_wants_a_password_syncs_each_write_and_never_evicts(containers, inspected):
    assert b"NOAUTH" in containers.exec("redis", "env", "-u", "REDISCLI_AUTH", "redis-cli", "ping").stdout
    wanted = {"appendonly": "yes", "appendfsync": "always", "maxmemory-policy": "noeviction"}
    for name, value in (wanted | {"maxmemory": str(2**30), "dir": "/class"}).items():
        assert (
            containers.exec("redis", "redis-cli", "config", "get", name).stdout.decode().split()[1] == value
        )
    volumes = {mount["Destination"]: mount.get("Name") for mount in inspected["redis"]["Mounts"]}
    assert volumes["/class"] == f"{containers.name}_class"


def test_the_sandbox_has_limits_and_nothing_of_the_labs(containers, inspected):
    host = inspected["sandbox"]["HostConfig"]
    assert host["Memory"] == host["MemorySwap"] > 0 and "size=" in host["Tmpfs"]["/tmp"]
    assert [mount["Destination"] for mount in inspected["sandbox"]["Mounts"]] == ["/run/sandbox"]
    search = ["find", "/", "-xdev", "-name", "lab.toml", "-o", "-name", "hidden_cases.json"]
    assert containers.exec("grader", *search).stdout
    assert containers.exec("sandbox", *search).stdout == b""


def test_the_sandbox_has_the_packages_that_the_manual_names(containers):
    imported = containers.exec("sandbox", "python", "-c", "import anthropic, mcp, openai, pytest, requests")
    assert imported.returncode == 0, imported.stderr

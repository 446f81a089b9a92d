"""`python -m deploy COMMAND`, one command for each of the Makefile's targets."""

import fcntl
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from deploy import STATE, config, docker_mode, home, images, live, local_mode, tls, tools
from deploy.shell import say
from deploy.welcome import welcome
from labhour.printing import output
from labhour_core.errors import Refusal, Unchecked
from labhour_ops.serving.host import check_labs

MODES = {"docker": docker_mode, "local": local_mode}


@contextmanager
def _one_at_a_time() -> Iterator[None]:
    """Two first runs would each name a class, and .env could keep only one of them."""
    STATE.mkdir(exist_ok=True)
    with (STATE / "make.lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say("Waiting for another `make up` or `make down` in this checkout.")
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@_one_at_a_time()
def up() -> None:
    values = config.completed(home.saved() | config.given())
    home.check(values)
    check_labs(config.parse(values))
    problem = None
    if not values.get("LABHOUR_MODE") and home.IN_THE_CHECKOUT.exists():
        values["LABHOUR_MODE"] = "local"
    if not values.get("LABHOUR_MODE"):
        problem = docker_mode.engine_problem()
        values["LABHOUR_MODE"] = "local" if problem else "docker"
    live.check(values)
    tls.check(values)
    mode = MODES[values["LABHOUR_MODE"]]
    steps = mode.preflight(values)
    if problem:
        say(f"Since {problem[0]}, this class runs as local processes, now and from now on.")
    tools.take(steps)
    values = home.keep(mode.prepare(values))
    local_mode.leave_the_checkout(values)
    mode.up(values)
    output.say(welcome(config.parse(tls.with_addresses(values))))


@_one_at_a_time()
def down() -> None:
    values = home.saved()
    if not (values.get("LABHOUR_CLASS") or local_mode.served_by(values)):
        output.say("This checkout has no class yet.")
        return
    name = values.get("LABHOUR_CLASS")
    in_docker = name and (values.get("LABHOUR_MODE") == "docker" or images.exists(f"labhour:{name}"))
    if in_docker and not local_mode.served_by(values):
        docker_mode.require_engine()
    say("Stopping. Calls in flight may finish first.")
    # Both, in case the mode in .env was changed under a running class.
    local_mode.down(values)
    if in_docker:
        docker_mode.down(values)
    output.say("The class is down, and its data is kept.")


def logs(*services: str) -> None:
    values = home.saved()
    if values.get("LABHOUR_MODE") not in MODES:
        raise Refusal("no_class", "This checkout has no class yet. Run `make up`.")
    sys.exit(MODES[values["LABHOUR_MODE"]].logs(values, list(services)))


def demo() -> None:
    """In this checkout's class, even if the user is signed in to another."""
    values = home.saved()
    env = config.environment({name: values[name] for name in ("LABHOUR_URL", "LABHOUR_KEY")} | tls.trusting())
    sys.exit(subprocess.call([sys.executable, "-m", "labhour", "rehearse"], env=env))


def base_image() -> None:
    docker_mode.require_engine()
    images.build_base()


def container_tools() -> None:
    if problem := docker_mode.engine_problem():
        say(f"Since {problem[0]}, the container tests cannot run.")
    else:
        tools.take(tools.plan_compose())
        images.choose_bases()


def test_tools() -> None:
    tools.take(tools.plan_redis() + tools.plan_chromium())
    container_tools()


def main(name: str, *arguments: str) -> int:
    commands: list[Callable[..., None]] = [up, down, logs, demo, base_image, container_tools, test_tools]
    try:
        {command.__name__.replace("_", "-"): command for command in commands}[name](*arguments)
    except (Refusal, Unchecked) as cause:
        say(f"labhour: {cause.message}")
        return output.FAILED
    except OSError as error:
        say(f"labhour: {error}")
        return output.FAILED
    except KeyboardInterrupt:
        return 130
    return output.DONE


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

"""Classes that tests start the way an instructor does: with `labhour serve`, or `make up` in a checkout."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import requests

from deploy import ROOT, config
from tests.containers import Reachable, port_settings, remove_images
from tests.helpers import envelope, eventually

SLOW_LAB = "slow-clock"


def copy_checkout(to):
    """What a clone would hold if the working tree were committed."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0"):
        if (ROOT / name).is_file():
            (to / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, to / name)
    return to


def write_slow_lab(labs):
    """An instructor's own lab, whose `fixture:slow` takes long enough to be caught in flight."""
    lab = Path(shutil.copytree(ROOT / "labs/labhour_labs/two-clock", labs / SLOW_LAB))
    text = (lab / "lab.toml").read_text()
    assert "delay_ms = 1200" in text
    (lab / "lab.toml").write_text(text.replace("delay_ms = 1200", "delay_ms = 6000"))
    return labs


def open_session(stack, student_key, exercise, **limits):
    body, headers = envelope(exercise, **limits), {"Authorization": f"Bearer {student_key}"}
    reply = requests.post(f"{stack.proxy_url}/v1/sessions", json=body, headers=headers, timeout=30)
    reply.raise_for_status()
    return Session(reply.json()["base_url"], {"Authorization": f"Bearer {reply.json()['api_key']}"})


@dataclass
class Session:
    url: str
    headers: dict

    def call(self, model="fixture", prompt="Hello."):
        body = {"model": model, "messages": [{"role": "user", "content": prompt}]}
        return requests.post(f"{self.url}/chat/completions", json=body, headers=self.headers, timeout=90)

    def status(self):
        return requests.get(f"{self.url}/session", headers=self.headers, timeout=30).json()


class Served(Reachable):
    def __init__(self, folder, *options, data="data", command=(sys.executable, "-m", "labhour"), **settings):
        super().__init__(port_settings() | settings, folder, command)
        self.data, self.log = self.folder / data, self.folder / "serve.log"
        self.serve = [*command, "serve", "--data", str(self.data), *options]
        self.process = None

    def up(self):
        class_env = self.data / "class.env"
        stale = class_env.exists() and class_env.stat().st_mtime_ns
        with self.log.open("ab") as log:
            env = config.environment(self.values)
            self.process = subprocess.Popen(self.serve, env=env, cwd=self.folder, stdout=log, stderr=log)

        def is_up():
            assert self.process.poll() is None, self.log.read_text()
            return class_env.stat().st_mtime_ns != stale

        eventually(is_up, seconds=180, ignoring=FileNotFoundError)
        self.values |= config.read(class_env)

    def down(self):
        self.process.terminate()
        return self.process.wait(150)

    def __enter__(self):
        try:
            self.up()
        except BaseException:
            self.down()
            raise
        return self

    def __exit__(self, *_):
        self.down()


class Checkout:
    def __init__(self, folder, fill=copy_checkout):
        self.folder = fill(folder)
        self.env_file = folder / ".env"
        self.data_home = folder.with_name("share")
        """In place of ~/.local/share. Checkouts that stand side by side are one user's."""
        # An address with nothing behind it is how a stopped engine looks.
        self.no_engine = {"DOCKER_HOST": f"unix:///tmp/labhour-no-engine-{os.getpid()}.sock"}

    def make(self, target, *, expect=0, env=None, **settings):
        outside = {name: value for name, value in config.environment({}).items() if "MAKE" not in name}
        outside["XDG_DATA_HOME"] = str(self.data_home)
        command = ["make", target, *(f"{name}={value}" for name, value in settings.items())]
        result = subprocess.run(
            command, cwd=self.folder, env=outside | (env or {}), capture_output=True, text=True, umask=0o077
        )
        assert expect in (None, result.returncode), result.stdout + result.stderr
        return result

    def refusal(self, target, **options):
        """The one line of a failed command, which must have left .env as it was."""
        before = self.env_file.exists() and self.env_file.read_bytes()
        result = self.make(target, expect=2, **options)
        [line] = [line for line in result.stderr.splitlines() if not line.startswith(("make", "Installing"))]
        assert before == (self.env_file.exists() and self.env_file.read_bytes())
        return line

    @property
    def values(self):
        return config.read(self.env_file)

    @property
    def stack(self):
        return Reachable(self.values, self.folder, [self.folder / ".venv/bin/labhour"])


@contextmanager
def checkout_in(folder, fill=copy_checkout):
    checkout = Checkout(folder, fill)
    try:
        yield checkout
    finally:
        if checkout.env_file.exists():
            checkout.make("down", expect=None)
            if checkout.values.get("LABHOUR_MODE") == "docker":
                name = checkout.values["LABHOUR_CLASS"]
                volumes = [f"{name}_class", f"{name}_blobs", f"{name}_sandbox-socket", f"{name}_certificates"]
                subprocess.run(["docker", "volume", "rm", *volumes], capture_output=True)
                remove_images(name)

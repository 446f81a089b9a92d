"""Base images, and the three images of a class. No build needs the network: packages come from the host."""

import fcntl
import hashlib
import json
import os
import shutil
import tempfile
import tomllib
import zipfile
from collections.abc import Sequence
from pathlib import Path

from deploy import ROOT, STATE, tools
from deploy.shell import attempt, last_line, run, say, uv
from labhour_core.errors import Refusal

OFFICIAL = ("python:3.12-slim-bookworm", "redis:7.2-bookworm")
OWN_BASE = "labhour-base:bookworm"
STAGES = {"redis": "labhour-redis", "sandbox": "labhour-sandbox", "app": "labhour"}
CONTEXT = STATE / "image"
_PULL_SECONDS = 600


def exists(image: str) -> bool:
    return attempt("docker", "image", "inspect", image).returncode == 0


def pull(image: str) -> str:
    """Why the image is not to be had, or an empty string."""
    if exists(image):
        return ""
    result = attempt("docker", "pull", image, timeout=_PULL_SECONDS)
    return last_line(result) if result.returncode else ""


def choose_bases(python: str = "", redis: str = "") -> tuple[str, str]:
    """The images that were asked for, else the official ones, else our own."""
    if not (python or redis):
        if all(map(exists, OFFICIAL)):
            return OFFICIAL
        if exists(OWN_BASE):
            return OWN_BASE, OWN_BASE
        say(f"Pulling {' and '.join(OFFICIAL)}.")
        if not any(map(pull, OFFICIAL)):
            return OFFICIAL
        say("The official images cannot be pulled, so `make base-image` stands in for them.")
        python = redis = OWN_BASE
    chosen = python or OFFICIAL[0], redis or OFFICIAL[1]
    for image, name in zip(chosen, ("LABHOUR_PYTHON_IMAGE", "LABHOUR_REDIS_IMAGE"), strict=True):
        if image == OWN_BASE:
            if not exists(OWN_BASE):
                build_base()
        elif cause := pull(image):
            raise Refusal("image_missing", f"Cannot pull {image} ({cause}). Set {name} to another image.")
    return chosen


def build_base() -> None:
    tools.take(tools.plan_mmdebstrap())
    say(f"Building {OWN_BASE} from Debian's packages. This takes about a minute, once.")
    with tempfile.TemporaryDirectory() as scratch:
        archive = Path(scratch) / "base.tar"
        packages = "--include=python3,redis-server,ca-certificates"
        run("build the base image", "mmdebstrap", "--variant=minbase", packages, "bookworm", archive)
        run("import the base image", "docker", "import", archive, OWN_BASE)


def build(tag: str, python: str, redis: str, sandbox_packages: Sequence[str] = ()) -> None:
    CONTEXT.mkdir(parents=True, exist_ok=True)
    with (STATE / "image.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        version, machine = _python_of(python)
        _stage_packages("dependencies", version, machine, ["--no-dev"])
        _stage_packages("sandbox-packages", version, machine, ["--only-group=sandbox"], sandbox_packages)
        _stage_wheel()
        arguments = {"PYTHON_IMAGE": python, "REDIS_IMAGE": redis, "PYTHON": version.rpartition(".")[0]}
        options = [f"--build-arg={name}={value}" for name, value in arguments.items()]
        for stage, name in STAGES.items():
            own = [f"--target={stage}", f"--tag={name}:{tag}", f"--file={ROOT / 'Dockerfile'}"]
            docker_build(stage, CONTEXT, *options, *own)


def docker_build(what: str, context: Path, *options: str) -> None:
    # An attestation would give each build a new image id, and so have `make up` restart everything.
    env = os.environ | {"BUILDX_NO_DEFAULT_ATTESTATIONS": "1"}
    run(f"build the {what} image", "docker", "build", "--network=none", *options, context, env=env)


def _python_of(image: str) -> tuple[str, str]:
    """Markers in the lock file can turn on the patch version, so ask the image."""
    code = "import json, platform as p; print(json.dumps([p.python_version(), p.machine(), p.libc_ver()[0]]))"
    command = ["docker", "run", "--rm", "--network=none", "--entrypoint=python3", image, "-c", code]
    version, machine, libc = json.loads(run(f"run python3 in {image}", *command))
    return version, f"{machine}-manylinux_2_28" if libc == "glibc" else f"{machine}-unknown-linux-musl"


def _stage_packages(
    name: str, version: str, machine: str, group: list[str], more: Sequence[str] = ()
) -> None:
    asked = f"{version} {machine} {sorted(more)}"
    wanted = hashlib.sha256((ROOT / "uv.lock").read_bytes() + asked.encode()).hexdigest()
    stamp, target = STATE / f"image-{name}.stamp", CONTEXT / name
    if target.exists() and stamp.exists() and stamp.read_text() == wanted:
        return
    stamp.unlink(missing_ok=True)
    shutil.rmtree(target, ignore_errors=True)
    options = [f"--python-version={version}", f"--python-platform={machine}", "--only-binary=:all:"]
    with tempfile.TemporaryDirectory() as scratch:
        pinned = Path(scratch, "requirements.txt" if more else "pylock.toml")
        uv("read uv.lock", "export", "--frozen", *group, "--no-emit-project", "--output-file", pinned)
        if more:
            # uv keeps the versions that its output file has already, wherever the new packages allow.
            usual = tomllib.loads((ROOT / "pyproject.toml").read_text())["dependency-groups"]["sandbox"]
            listed = Path(scratch, "requirements.in")
            listed.write_text("\n".join([*usual, *more]))
            uv("find LABHOUR_SANDBOX_PACKAGES", "pip", "compile", *options, listed, "--output-file", pinned)
        options += ["--link-mode=copy", f"--target={target}"]
        uv("fetch the image's packages", "pip", "install", *options, "--requirements", pinned)
    # Scripts name the host's Python, which would also spoil the layer's cache between checkouts.
    shutil.rmtree(target / "bin", ignore_errors=True)
    for record in target.glob("*.dist-info/RECORD"):
        record.unlink()
    stamp.write_text(wanted)
    _open_to_all(target)


def _stage_wheel() -> None:
    target = CONTEXT / "wheel"
    shutil.rmtree(target, ignore_errors=True)
    with tempfile.TemporaryDirectory() as scratch:
        uv("build the wheel", "build", "--wheel", "--out-dir", scratch)
        with zipfile.ZipFile(next(Path(scratch).glob("*.whl"))) as wheel:
            wheel.extractall(target)
    _open_to_all(target)


def _open_to_all(folder: Path) -> None:
    """The image keeps these modes, and its user is not their owner, whatever the umask was."""
    for path in (folder, *folder.rglob("*")):
        path.chmod(0o755 if path.is_dir() else 0o644)

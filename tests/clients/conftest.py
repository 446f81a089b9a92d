"""Clients too heavy for the lock file. Each gets an environment of its own, kept for the next run."""

import hashlib
import os
import shutil
import subprocess
import sys

import pytest

from deploy import ROOT
from tests.laptop import course, laptop

__all__ = ["course", "laptop"]

KEPT = ROOT / ".labhour" / "clients"


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent.name == "clients":
            item.add_marker(pytest.mark.timeout(1200))


@pytest.fixture(scope="session")
def python_with():
    """From the names of packages to an interpreter that has them."""
    uv = shutil.which("uv", path=f"{os.environ['PATH']}{os.pathsep}{ROOT / '.labhour/uv/bin'}")

    def interpreter(*packages):
        folder = KEPT / hashlib.sha256(" ".join(sorted(packages)).encode()).hexdigest()[:12]
        python, installed = folder / "bin" / "python", folder / "installed"
        if not installed.exists():
            subprocess.run([uv, "venv", "--quiet", "--clear", "--python", sys.executable, folder], check=True)
            subprocess.run([uv, "pip", "install", "--quiet", "--python", python, *packages], check=True)
            installed.write_text(" ".join(packages))
        return python

    return interpreter

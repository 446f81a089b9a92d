#!/bin/sh
# Brings .venv up to the lock file, fetching uv first if need be. Arguments go to `uv sync`.
set -eu

fail() {
    echo "labhour: $1" >&2
    exit 1
}

PATH="$PATH:$PWD/.labhour/uv/bin"
if ! command -v uv >/dev/null; then
    if python3 -m pip --version >/dev/null 2>&1; then
        pip="python3 -m pip"
    elif python3 -m venv .labhour/pip >/dev/null 2>&1; then
        pip=".labhour/pip/bin/python -m pip"
    else
        fail "Neither uv nor Python's pip is installed. Install uv: https://docs.astral.sh/uv/"
    fi
    echo "Installing uv in .labhour/uv."
    log=$($pip install --quiet --upgrade --target .labhour/uv uv 2>&1) ||
        fail "pip could not install uv ($(echo "$log" | tail -n 1)). Check the network, then try again."
fi

unset VIRTUAL_ENV UV_PROJECT_ENVIRONMENT
# Offline first: a class that has run once must start in a room without internet.
if ! uv sync --quiet --frozen --inexact --offline "$@" 2>/dev/null; then
    echo "Installing Python packages in .venv."
    uv sync --quiet --frozen --inexact "$@" ||
        fail "uv could not install the packages, for the reason above. Check the network, then try again."
fi

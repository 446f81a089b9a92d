"""Which class this user means, and with which key."""

import json
import os
from collections.abc import Mapping
from io import StringIO
from pathlib import Path

from dotenv import dotenv_values

from labhour_core.inputs import jsonio
from labhour_core.inputs.text import decode

URL, KEY = "LABHOUR_URL", "LABHOUR_KEY"


def login_file() -> Path:
    home = os.environ.get("XDG_CONFIG_HOME") or os.environ.get("APPDATA") or Path.home() / ".config"
    return Path(home, "labhour", "login.json")


def save_login(url: str, key: str) -> None:
    path = login_file()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(0o600)
    path.write_text(json.dumps({URL: url, KEY: key}))


def credentials() -> tuple[str, str] | None:
    """From the environment, else `labhour login`, else ./.env. A saved key goes only to its own class."""
    url, key = os.environ.get(URL, "").strip().rstrip("/"), os.environ.get(KEY, "").strip()
    for read in (_login, _dot_env):
        if url and key:
            break
        saved = read()
        saved_url = (saved.get(URL) or "").rstrip("/")
        url = url or saved_url
        key = key or (saved_url == url and saved.get(KEY)) or ""
    return (url, key) if url and key else None


def labs_folder() -> Path | None:
    folder = os.environ.get("LABHOUR_LABS") or _dot_env().get("LABHOUR_LABS")
    return Path(folder).expanduser() if folder else None


def _text(path: Path) -> str:
    return decode(path.read_bytes(), str(path)) if path.is_file() else ""


def _login() -> Mapping[str, str | None]:
    saved = jsonio.parse(_text(login_file()) or "{}", str(login_file()))
    return saved if isinstance(saved, dict) else {}


def _dot_env() -> Mapping[str, str | None]:
    return dotenv_values(stream=StringIO(_text(Path(".env"))))

"""Telling an address that students can reach from one that they cannot."""

from urllib.parse import urlsplit


def is_local(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    return host in ("localhost", "::1", "0.0.0.0") or host.startswith("127.")

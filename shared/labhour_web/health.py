"""Asking a service whether it is well."""

from contextlib import closing
from http.client import HTTPConnection, HTTPException


def answers(host: str, port: int, seconds: float) -> bool:
    try:
        with closing(HTTPConnection(host, port, seconds)) as service:
            service.request("GET", "/healthz")
            return service.getresponse().status == 200
    except (OSError, HTTPException):
        return False

"""Receiving a large body. A room may upload at once, so bodies wait on disk, and are read one at a time."""

import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from tempfile import SpooledTemporaryFile
from typing import IO

from flask import request
from gevent import Timeout
from werkzeug.exceptions import ClientDisconnected

from labhour_console.course import Course
from labhour_core.errors import Refusal
from labhour_core.limits import BODY_READ_SECONDS, KIB, MIB

_SMALL_BYTES = MIB
_senders: dict[str, threading.Lock] = defaultdict(threading.Lock)
_large = threading.Lock()


@contextmanager
def received(course: Course, limit: int) -> Iterator[IO[bytes]]:
    """The request's body. Whatever is made of it is to be stored or dropped within this."""
    if (request.content_length or 0) > limit:
        raise _too_large(limit)
    folder = course.store.blobs.folder
    with _senders[course.principal.id], SpooledTemporaryFile(_SMALL_BYTES, dir=str(folder.path)) as body:
        while piece := _next_piece():
            if (size := body.tell() + len(piece)) > limit:
                raise _too_large(limit)
            if size > _SMALL_BYTES and len(piece) > folder.free_bytes():
                message = (
                    "The class's disk is full, so this was not stored. Tell the instructor, and try again."
                )
                raise Refusal("store_unavailable", message, 503)
            body.write(piece)
        with _large if body.tell() > _SMALL_BYTES else nullcontext():
            body.seek(0)
            yield body


def _next_piece() -> bytes:
    late = Refusal("request_too_slow", "The request took too long to arrive. Send it again.", 408)
    try:
        with Timeout(BODY_READ_SECONDS, late):
            return request.stream.read(MIB)
    except (OSError, ValueError):
        raise ClientDisconnected from None


def _too_large(limit: int) -> Refusal:
    message = f"The request is too large: the limit is {limit // KIB:,} KiB. Send less."
    return Refusal("request_too_large", message, 413, limit_bytes=limit)

"""Stopping a migration between any two of its commands to Redis."""

import itertools

import pytest
from redis.connection import AbstractConnection


class _Killed(BaseException):
    pass


def is_killed_in_check(store, at_command):
    """False if `Store.check` ended before it came to that command."""
    send, sent = AbstractConnection.send_packed_command, itertools.count()

    def send_or_die(*arguments, **options):
        if next(sent) == at_command:
            raise _Killed
        return send(*arguments, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(AbstractConnection, "send_packed_command", send_or_die)
        try:
            store.check()
        except _Killed:
            return True
    return False

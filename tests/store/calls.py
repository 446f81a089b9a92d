"""Making calls straight at the store."""

import json
import os
import signal
from contextlib import contextmanager

import pytest

from labhour_core.errors import Refusal
from labhour_core.models.offer import Offer, Usage
from labhour_store import Ask, Settlement
from labhour_store.keys import key


def ask(session, model="fixture", prompt_tokens=100, slots=2, **more):
    return Ask(
        key=session.api_key,
        model=model,
        prompt_tokens=prompt_tokens,
        prompt_sha256="0" * 64,
        offer=more.pop("offer", Offer.of_one("model", slots)),
        **more,
    )


def call(store, session, tokens=150, ending=None, **asked):
    admitted = store.calls.admit(ask(session, **asked))
    store.calls.settle(admitted.id, ending or Settlement("ok", Usage(tokens), 12.5))
    return admitted


def refusal_of(action, *args, **options):
    with pytest.raises(Refusal) as caught:
        action(*args, **options)
    return caught.value.code


def expire(store, call_id):
    """As if the lease's time had passed."""
    store.db.redis.zadd(key("lease_ends"), {call_id: 0}, xx=True)
    store.calls.reap()


def state(store, call_id):
    lease = store.db.redis.hget(key("leases"), call_id)
    return lease and json.loads(lease)["state"]


@contextmanager
def standing_still(store):
    redis = store.db.redis.info("server")["process_id"]
    os.kill(redis, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(redis, signal.SIGCONT)

"""Packets move from Redis to the blob folder."""

from labhour_store.blobs.owned import Blobs
from labhour_store.connection import Connection
from labhour_store.keys import PREFIX


def run(db: Connection, blobs: Blobs, prefix: str) -> None:
    for name in db.redis.scan_iter(f"{prefix}packet:*", count=1000):
        if (packet := db.binary.get(name)) is not None:
            blobs.write(packet)
            db.redis.delete(name)
    db.redis.unlink(f"{prefix}packet_uses")
    _name_the_owners(db, prefix)
    if prefix == PREFIX:
        _drop_old_jobs(db)


def _name_the_owners(db: Connection, prefix: str) -> None:
    for name in db.redis.scan_iter(f"{prefix}submissions:*", count=1000):
        batch = db.redis.pipeline(transaction=False)
        for submission in db.redis.lrange(name, 0, -1):
            batch.hget(f"{prefix}submission:{submission}", "packet_sha256")
        if packets := set(batch.execute()) - {None}:
            db.redis.sadd(f"{prefix}blobs:{name.removeprefix(f'{prefix}submissions:')}", *packets)


def _drop_old_jobs(db: Connection) -> None:
    """They name a function that has moved. The grader's next sweep adds a new one for whoever waits."""
    for name in db.redis.scan_iter("rq:*", count=1000):
        if name.startswith(("rq:job:", "rq:queue:")):
            db.redis.unlink(name)
    if waiting := db.redis.zrange(f"{PREFIX}due", 0, -1):
        db.redis.zadd(f"{PREFIX}due", dict.fromkeys(waiting, 0), xx=True)

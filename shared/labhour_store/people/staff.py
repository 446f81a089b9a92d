"""The TAs and instructors, beside the holder of LABHOUR_KEY."""

import json
import secrets
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Any

from labhour_core.course.people import OWNER_ID, STACK_ID, Principal, StaffRole
from labhour_core.errors import Refusal
from labhour_core.limits import STAFF_MEMBERS
from labhour_store.connection import Connection
from labhour_store.keys import digest, key
from labhour_store.ledger import Ledger

_KEY_PREFIX = "lhi_"
"""As the instructor's own, so that it is kept out of logs in the same way."""


@dataclass(frozen=True)
class Member:
    id: str
    name: str
    role: StaffRole
    sections: tuple[str, ...] = ()
    """Those that a TA is limited to. Empty for the whole class. An instructor's wait until they are a TA."""
    key_digest: str = ""
    """Empty once revoked. The record stays, since the ledger names its id."""

    @property
    def revoked(self) -> bool:
        return not self.key_digest

    @property
    def limited_to(self) -> tuple[str, ...]:
        return self.sections if self.role == "ta" else ()

    def principal(self) -> Principal:
        return Principal(self.id, self.role, self.key_digest, not self.limited_to, frozenset(self.limited_to))


def _member(text: str) -> Member:
    fields = json.loads(text)
    return Member(**fields | {"sections": tuple(fields["sections"])})


class Staff:
    def __init__(self, db: Connection, ledger: Ledger) -> None:
        self._redis = db.redis
        self._ledger = ledger

    def all(self) -> list[Member]:
        """The revoked too, by id."""
        return sorted(map(_member, self._redis.hvals(key("staff"))), key=lambda one: one.id)

    def find(self, member_id: str) -> Member | None:
        text = self._redis.hget(key("staff"), member_id)
        return _member(text) if text else None

    def get(self, member_id: str) -> Member:
        if member := self.find(member_id):
            return member
        raise Refusal(
            "unknown_staff", f"No member of staff has the id {member_id!r}. See the staff list.", 404
        )

    def holder_of(self, key_digest: str) -> Member | None:
        member_id = self._redis.hget(key("staff_keys"), key_digest)
        member = self.find(member_id) if member_id else None
        return member if member and member.key_digest == key_digest else None

    def add(self, member: Member) -> str:
        """Their key. Someone who was revoked may be added again."""
        if member.id.casefold() in (OWNER_ID, STACK_ID):
            raise Refusal("duplicate_id", f"The ledger already uses the id {member.id}. Choose another.", 409)
        staff_key = _KEY_PREFIX + secrets.token_hex(20)

        def added() -> Member:
            if (old := self.find(member.id)) and not old.revoked:
                message = f"{old.name} ({old.id}) is already on the staff. For a new key, revoke them first."
                raise Refusal("duplicate_id", message, 409)
            if not old and self._redis.hlen(key("staff")) >= STAFF_MEMBERS:
                raise Refusal("too_many_staff", f"A course can have at most {STAFF_MEMBERS} staff.")
            return replace(member, key_digest=digest(staff_key))

        self._put(added, "staff_add", "")
        return staff_key

    def update(self, member_id: str, edit: Callable[[Member], Member], reason: str = "") -> Member:
        """A new name, role or sections. They apply from the member's next request."""
        return self._put(lambda: edit(self.get(member_id)), "staff_set", reason)

    def revoke(self, member_id: str, reason: str) -> Member:
        """The key stops working, with its browser logins."""
        return self._put(lambda: replace(self.get(member_id), key_digest=""), "staff_revoke", reason)

    def _put(self, make: Callable[[], Member], action: str, reason: str) -> Member:
        def attempt(change: Any) -> Member:
            new = make()
            old = self.find(new.id)
            change.multi()
            change.hset(key("staff"), new.id, json.dumps(asdict(new)))
            if old:
                change.hdel(key("staff_keys"), old.key_digest)
            if not new.revoked:
                change.hset(key("staff_keys"), new.key_digest, new.id)
            self._ledger.note(
                change,
                action,
                staff=new.id,
                role=new.role,
                sections=new.sections,
                revoked=new.revoked,
                reason=reason,
            )
            return new

        saved: Member = self._redis.transaction(attempt, key("staff"), value_from_callable=True)
        return saved

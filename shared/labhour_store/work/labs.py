"""The labs as a class serves them: each one's last good version, and every version that was ever served."""

import json
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from labhour_core.errors import Refusal
from labhour_core.labs.catalog import BUILT_IN, Catalog, Lab, joined, read_files
from labhour_core.labs.version import LabVersion, Stamp, split, stamp
from labhour_core.limits import MIB
from labhour_store import Store, StoreError
from labhour_store.keys import key

Mistakes = Callable[[Lab], Sequence[str]]

_GLANCE_SECONDS = 1
# A lab can be found at fault only because the machine stalled, so that finding does not stand for long.
_FAULT_SECONDS = 30
# What a fork inherits counts against its memory limit.
_READ_AHEAD_BYTES = MIB


class _Entry(NamedTuple):
    """A lab's field in the hash `labs`."""

    good: str = ""
    own: bool = False
    """The good version is from the instructor's folder, not built in."""
    bad: str = ""
    fault: str = ""


class _Seen(NamedTuple):
    lab: LabVersion | None
    fault: Refusal | None


class Labs(Catalog):
    """A catalog whose answers outlast a bad edit, a moved folder and a restart.

    Whoever grades, opens or begins anything gives `mistakes`, looks at the whole folder each time, and
    records which version is good. Model calls and tool calls follow that record, and between two glances at
    it look only at lab.toml.
    """

    def __init__(self, store: Store, folder: Path | None, mistakes: Mistakes | None = None) -> None:
        super().__init__(folder)
        self._store = store
        self._mistakes = mistakes
        self._read: dict[str, tuple[Stamp, LabVersion | Refusal]] = {}
        self._vetted: dict[str, tuple[str, float, str]] = {}
        self._vetting = threading.Lock()
        self._glanced: dict[str, tuple[object, float, _Seen]] = {}
        self._entries: dict[str, _Entry] = {}
        self._stored = lru_cache(maxsize=64)(self._load)

    def get(self, name: str) -> LabVersion:
        """The folder's version, unless that is at fault and an earlier one was good."""
        lab, fault = self._glance(name) if self._mistakes is None else self._look(name)
        if lab is None:
            assert fault is not None
            raise Refusal(fault.code, fault.message, fault.status)
        return lab

    def checked(self, name: str) -> LabVersion:
        """For the instructor, who should hear of a fault: the folder's version, or a refusal."""
        lab, fault = self._look(name)
        if fault:
            raise Refusal(fault.code, fault.message, fault.status)
        assert lab is not None
        return lab

    def version(self, name: str, sha256: str) -> LabVersion:
        """Any version that `get` has given, in any service. Else `blob_lost`."""
        _, latest = self._read.get(name, (None, None))
        if isinstance(latest, LabVersion) and latest.digest == sha256:
            return self._frozen(latest)
        return self._frozen(self._stored(name, sha256))

    def is_built_in(self, name: str) -> bool:
        return not self._entry(name).own

    def faults(self) -> dict[str, str]:
        """What to tell the instructor of each open lab whose folder is not being served."""
        seen = {name: self._look(name) for name in self._store.exercises.open_labs()}
        return {
            name: f"{fault.message.rstrip('.')}."
            + " The last good version goes on serving." * bool(lab and self._entry(name).good)
            for name, (lab, fault) in seen.items()
            if fault
        }

    def read_ahead(self) -> list[LabVersion]:
        """Reads the small labs now, so that a fork need not. Nothing is vetted, and Redis is not asked."""
        found = []
        for name in self.names():
            with suppress(Refusal, OSError):
                if sum(size for *_, size in stamp(self.find(name)[0])) <= _READ_AHEAD_BYTES:
                    found.append(self._from_folder(name))
        return found

    def _glance(self, name: str) -> _Seen:
        toml = None
        with suppress(Refusal):
            toml = self.find(name)
        last = self._glanced.get(name)
        if last and last[0] == toml and time.monotonic() < last[1]:
            return last[2]
        seen = self._look(name)
        if seen.lab:
            self._glanced[name] = (toml, time.monotonic() + _GLANCE_SECONDS, seen)
        return seen

    def _look(self, name: str) -> _Seen:
        entry, lab = self._entry(name), None
        try:
            lab = self._from_folder(name)
            own = lab.folder.parent != BUILT_IN
            if entry.own and not own and name in self._store.exercises.open_labs():
                raise Refusal("unknown_lab", f"Your own {name} is gone from the labs folder.", 404)
            if mistake := self._mistake_in(lab, entry):
                raise Refusal("invalid_lab", mistake)
        except Refusal as fault:
            if lab and self._mistakes:
                self._record(name, entry._replace(bad=lab.digest, fault=fault.message))
            with suppress(Refusal):
                lab = self.version(name, entry.good) if entry.good else lab
            return _Seen(lab, fault)
        if self._keep(lab) and self._mistakes:
            self._record(name, _Entry(lab.digest, own))
        return _Seen(self._frozen(lab), None)

    def _from_folder(self, name: str) -> LabVersion:
        folder, _ = self.find(name)
        try:
            # Before the reading, so that an edit which comes during it is seen next time.
            now = stamp(folder)
            if name not in self._read or self._read[name][0] != now:
                try:
                    self._read[name] = (now, LabVersion.of(folder, read_files(folder)))
                except Refusal as fault:
                    self._read[name] = (now, fault)
        except OSError as error:
            raise Refusal("invalid_lab", f"{name} cannot be read: {error}") from None
        found = self._read[name][1]
        if isinstance(found, Refusal):
            raise Refusal(found.code, found.message)
        return found

    def _mistake_in(self, lab: LabVersion, entry: _Entry) -> str:
        if lab.digest == entry.good:
            return ""
        if self._mistakes is None:
            return entry.fault if lab.digest == entry.bad else ""
        with self._vetting:
            return self._vet(lab, self._mistakes)

    def _vet(self, lab: LabVersion, mistakes: Mistakes) -> str:
        digest, at, mistake = self._vetted.get(lab.name, ("", 0, ""))
        if digest != lab.digest or (mistake and time.monotonic() > at + _FAULT_SECONDS):
            found = "; ".join(mistakes(lab)).rstrip(".")
            mistake = found and f"{found}. `labhour lab test {lab.name}` tells more."
            self._vetted[lab.name] = (lab.digest, time.monotonic(), mistake)
        return mistake

    def _entry(self, name: str) -> _Entry:
        """While Redis is away, what it last said."""
        with suppress(StoreError):
            text = self._store.db.redis.hget(key("labs"), name)
            if text or name in self._entries or name in self.names():
                self._entries[name] = _Entry(**json.loads(text or "{}"))
        return self._entries.get(name, _Entry())

    def _record(self, name: str, entry: _Entry) -> None:
        if entry != self._entries.get(name):
            with suppress(StoreError):
                self._store.db.redis.hset(key("labs"), name, json.dumps(entry._asdict()))
                self._entries[name] = entry

    def _keep(self, lab: LabVersion) -> bool:
        """A lab that cannot be stored, as on a full disk, is served all the same."""
        try:
            if not self._store.blobs.is_kept(lab.digest):
                self._store.blobs.put(joined(lab.contents))
        except (Refusal, StoreError):
            return False
        return True

    def _load(self, name: str, sha256: str) -> LabVersion:
        return LabVersion.of(Path(name), split(self._store.blobs.get(sha256)))

    def _frozen(self, lab: LabVersion) -> LabVersion:
        """With a folder of its own, which no edit reaches."""
        files = {f"{lab.name}/{path}": data for path, data in lab.contents.items()}
        try:
            top = self._store.blobs.folder.unpacked(f"{lab.digest}-{lab.name}", files)
        except (Refusal, OSError):
            return lab
        return replace(lab, folder=top / lab.name)

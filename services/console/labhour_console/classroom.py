"""What every operation works on."""

from dataclasses import dataclass
from zoneinfo import ZoneInfo

from flask import current_app
from tzlocal import get_localzone_name

from labhour_core.catalog import Catalog
from labhour_core.settings import Settings
from labhour_store import Store


@dataclass(frozen=True, eq=False)
class Classroom:
    settings: Settings
    store: Store
    catalog: Catalog

    def zone(self) -> ZoneInfo:
        """The one that the instructor set, or else this machine's."""
        return ZoneInfo(self.store.room.switches().timezone or get_localzone_name() or "UTC")


def classroom() -> Classroom:
    """The running app's."""
    found: Classroom = current_app.extensions["labhour"]
    return found

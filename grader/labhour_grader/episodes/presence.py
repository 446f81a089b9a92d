"""Making sure that an outage is on record before an episode ends."""

from labhour_store import Store
from labhour_web.health import answers

_SECONDS = 10


def note_outages_of(store: Store, *services: tuple[str, int]) -> None:
    """A service notes its own outage before it answers /healthz. One that is still away cannot."""
    if not all(answers(*address, _SECONDS) for address in services):
        store.episodes.note_outage()

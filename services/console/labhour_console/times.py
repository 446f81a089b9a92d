"""Times as an instructor types and reads them."""

import re
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from labhour_core.errors import Refusal

_TIME_OF_DAY = re.compile(r"\d?\d:\d\d")
_MINUTE_MS = 60_000


def shown(ms: int | None, zone: ZoneInfo) -> str | None:
    """ISO 8601, with the class's offset."""
    return None if ms is None else datetime.fromtimestamp(ms // 1000, zone).isoformat()


def in_zone(at: str, zone: ZoneInfo) -> str:
    """An event's `at`, with the class's offset."""
    return datetime.fromisoformat(at).astimezone(zone).isoformat()


def parse(text: str, zone: ZoneInfo, now: int) -> int:
    """`14:30` is today. A time without an offset is in the class's zone."""
    text = text.strip()
    if _TIME_OF_DAY.fullmatch(text):
        text = f"{datetime.fromtimestamp(now / 1000, zone).date()} {text:0>5}"
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        moment = None
    if moment is None or ":" not in text or not 2000 <= moment.year < 2200:
        message = f"{text!r} is not a time. Write it as 14:30, or as 2027-03-01 14:30, on the 24-hour clock."
        raise Refusal("invalid_time", message)
    if moment.tzinfo is None:
        moment, other = moment.replace(tzinfo=zone), moment.replace(tzinfo=zone, fold=1)
        if moment.astimezone(UTC) != other.astimezone(UTC):
            message = (
                f"The clocks change at {text} in {zone.key}. Add its offset, as in {moment.isoformat()}."
            )
            raise Refusal("invalid_time", message)
    return int(moment.timestamp() * 1000)


def closing(text: str, zone: ZoneInfo, now: int) -> int:
    """A time that has passed needs its date: `2:30`, meant for the afternoon, would end every session."""
    when = parse(text, zone, now)
    if _TIME_OF_DAY.fullmatch(text.strip()) and when + _MINUTE_MS <= now:
        meant, present = (datetime.fromtimestamp(ms // 1000, zone) for ms in (when, now))
        message = (
            f"{meant:%H:%M} has passed: it is {present:%H:%M} in {zone.key}, on the 24-hour clock. "
            f"If you mean it, write the date too, as in {meant:%Y-%m-%d %H:%M}."
        )
        raise Refusal("invalid_time", message)
    return when

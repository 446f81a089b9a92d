"""What `[marking]` may say: the items that staff mark by hand, beside the automatic score."""

import unicodedata
from functools import lru_cache
from math import fsum
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from labhour_core.course.policy import Number
from labhour_core.errors import Refusal
from labhour_core.inputs.tables import Table
from labhour_core.inputs.text import clip
from labhour_core.labs.paths import PathPattern, glob
from labhour_core.limits import ITEM_LEVELS, RUBRIC_ITEMS

_MOST = 10_000


@lru_cache(maxsize=1024)
def plain(name: str) -> str:
    """Two names are one if they differ only in case or spacing."""
    return " ".join(unicodedata.normalize("NFKC", name).split()).casefold()


def _one_line(name: str) -> str:
    if not plain(name) or name != name.strip() or name.splitlines() != [name]:
        raise ValueError("a name is one line, with no space round it")
    return name


Name = Annotated[str, Field(max_length=100), AfterValidator(_one_line)]
Worth = Annotated[Number, Field(ge=0, le=_MOST)]


class Item(Table):
    name: Name
    points: Annotated[Number, Field(gt=0, le=_MOST)]
    levels: Annotated[dict[Name, Worth], Field(max_length=ITEM_LEVELS)] = Field(default_factory=dict)
    """Marks that are often given, by their names. Any other may be given too."""
    files: tuple[PathPattern, ...] = ()
    """What its mark rests on. With none, that is the whole upload."""

    def rests_on(self, path: str) -> bool:
        return not self.files or any(glob(one).fullmatch(path) for one in self.files)

    @model_validator(mode="before")
    @classmethod
    def _is_marked_by_staff(cls, given: Any) -> Any:
        if isinstance(given, dict) and "criterion" in given:
            raise ValueError(
                "criterion: no model marks items in this release. Remove it, and staff mark this one"
            )
        return given

    @model_validator(mode="after")
    def _levels_fit(self) -> Self:
        if over := [name for name, points in self.levels.items() if points > self.points]:
            raise ValueError(f"levels: {over[0]!r} is worth more than the item's {self.points:g} points")
        return self


class Rubric(Table):
    automatic: Worth = 0
    """Points for the gates' or the agent's score."""
    items: Annotated[tuple[Item, ...], Field(min_length=1, max_length=RUBRIC_ITEMS)]

    @property
    def total(self) -> float:
        return round(self.automatic + fsum(item.points for item in self.items), 6)

    def find(self, name: str) -> Item | None:
        return next((item for item in self.items if plain(item.name) == plain(name)), None)

    def item(self, name: str) -> Item:
        if found := self.find(name):
            return found
        known = ", ".join(item.name for item in self.items)
        raise Refusal("unknown_item", f"No item is named {clip(name, 100)!r}. There are: {known}.", 404)

    @model_validator(mode="after")
    def _items_are_distinct(self) -> Self:
        for index, item in enumerate(self.items):
            if self.find(item.name) is not item:
                raise ValueError(f"items[{index}]: an earlier item is named {item.name} too")
        if self.total > _MOST:
            raise ValueError(f"the points add up to more than {_MOST:,}")
        return self

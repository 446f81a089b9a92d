"""What an exercise allows."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer, StrictBool

from labhour_core.errors import Refusal
from labhour_core.inputs.tables import Table, validated
from labhour_core.models.money import read_cap
from labhour_core.models.offer import LiveModel, Offer

# Redis's Lua writes numbers with 14 significant digits.
MOST = 10**12

FOLLOWING = frozenset(
    {"max_attempts", "require_server_run", "practice_share", "allowance.turns", "allowance.tokens"}
)
"""Until one of these keys is set, its value in a world follows from the others, the lab and the class."""
UNSETTABLE = FOLLOWING | {"graded_on", "release"}
DEFAULT = "default"
"""As the value of one of `UNSETTABLE`, it unsets the key."""


def _tidy(number: float) -> int | float:
    return int(number) if number == int(number) else number


Count = Annotated[int, Field(strict=True, ge=0, le=MOST)]
Positive = Annotated[int, Field(strict=True, ge=1, le=MOST)]
Number = Annotated[float, Field(strict=True, allow_inf_nan=False), PlainSerializer(_tidy)]
Seconds = Annotated[int, Field(strict=True, ge=1, le=3600)]


def _ordered(band: tuple[int, int]) -> tuple[int, int]:
    if band[0] > band[1]:
        raise ValueError("a band is [least, greatest]")
    return band


Band = Annotated[tuple[Positive, Positive], AfterValidator(_ordered)]


def _names(value: Any) -> Any:
    """A list, or names with commas between them as a form or a command line has them."""
    names = value.replace(",", " ").split() or ["all"] if isinstance(value, str) else value
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        raise ValueError('must be "all", or a list of names from the file of models')
    if not 1 <= len(names) <= 64:
        raise ValueError('must name from 1 to 64 models. To allow none, set live = "off"')
    return "all" if isinstance(value, str) and names == ["all"] else tuple(dict.fromkeys(names))


Cap = Annotated[float | Literal["none"], BeforeValidator(read_cap)]
"""In dollars. TOML has no null."""
ModelNames = Annotated[Literal["all"] | tuple[str, ...], BeforeValidator(_names)]


class Bands(Table):
    max_turns: Band = (1, 30)
    local_token_budget: Band = (100, 100_000)
    timeout_seconds: Annotated[tuple[Seconds, Seconds], AfterValidator(_ordered)] = (5, 120)
    max_in_flight: Band = (1, 1)


class DefaultEnvelope(Table):
    max_turns: Positive = 12
    local_token_budget: Positive = 30_000


class Allowance(Table):
    turns: Count = 60
    tokens: Count = 150_000
    dollars: Cap = "none"


class Late(Table):
    days: Annotated[int, Field(strict=True, ge=0, le=365)] = 0
    penalty_per_day: Annotated[Number, Field(ge=0, le=1)] = 0


class Policy(Table):
    live: Literal["off", "volunteers", "all"] = "off"
    models: ModelNames = "all"
    second_call: Literal["refuse", "wait"] = "refuse"
    require_witness: StrictBool = False
    record: Literal["hashes", "full"] = "hashes"
    pass_mark: Annotated[float, Field(strict=True, gt=0, le=1)] = 1
    repeats: Annotated[int, Field(strict=True, ge=1, le=20)] = 1
    max_attempts: Count = 0
    """0 for no limit."""
    scripted: StrictBool = True
    graded_on: Literal["live", "scripted"] | None = Field(None, exclude_if=lambda value: value is None)
    """Unset, it follows from `live` and `scripted`."""
    require_server_run: StrictBool = False
    final: StrictBool = True
    """Whether a lab's hidden tasks are kept for a final run. If not, each upload is run on them too."""
    release: Literal["at_once", "by_staff"] | None = Field(None, exclude_if=lambda value: value is None)
    """Unset, it is `by_staff` where there are items or a final run."""
    leaderboard: StrictBool = False
    calls_per_minute: Positive = 300
    max_output_tokens: Positive = 4096
    queue_timeout_seconds: Seconds = 120
    class_tokens: Count = 5_000_000
    class_dollars: Cap = "none"
    practice_share: Annotated[Number, Field(ge=0, le=1)] = 1
    """Of each of those two caps. Once it is spent, the rest is for attempts."""
    points: Annotated[Number, Field(gt=0, le=10_000)] = 1
    bands: Bands = Bands()
    default_envelope: DefaultEnvelope = DefaultEnvelope()
    """For what the lab's `[envelope]` leaves out. Here, an exercise keeps what it opened with."""
    allowance: Allowance = Allowance()
    late: Late = Late()

    def grades_on(self, has_live: bool) -> Literal["live", "scripted"]:
        """The kind of model that answers a graded episode. A class `has_live` if it has a live chat model."""
        return self.graded_on or (
            "live" if not self.scripted or (self.live == "all" and has_live) else "scripted"
        )

    def allowed_models(self, offer: Offer) -> list[LiveModel]:
        if self.models == "all":
            return list(offer.models)
        return [model for name in self.models if (model := offer.get(name))]

    def check_against(self, offer: Offer) -> None:
        """Refuse a policy that this class's models cannot keep. A class with none is never held to it."""
        named = () if self.models == "all" or not offer.models else self.models
        if unknown := [name for name in named if offer.get(name) is None]:
            offered = ", ".join(model.name for model in offer.models)
            message = f"policy: models: the class has no model {unknown[0]!r}. It has: {offered}."
            raise Refusal("invalid_policy", message)
        if (self.class_dollars, self.allowance.dollars) != ("none", "none"):
            require_prices(self.allowed_models(offer), "invalid_policy")

    def overridden(self, overrides: Mapping[str, Any], where: str = "policy") -> "Policy":
        """This policy with `overrides` laid over it key by key, inside its tables too."""
        merged = self.model_dump()
        for key, value in overrides.items():
            both_tables = isinstance(value, dict) and isinstance(merged.get(key), dict)
            merged[key] = merged[key] | value if both_tables else value
        for path, value in by_path(overrides).items():
            table, _, key = path.rpartition(".")
            if path in UNSETTABLE and value == DEFAULT:
                (merged[table] if table and path not in overrides else merged).pop(key, None)
        return validated(Policy, merged, "invalid_policy", where)

    def for_a_world(self) -> "Policy":
        """With room for a task of 50 calls and half a million tokens, wherever it says nothing."""
        given = self.model_dump(exclude_unset=True)
        tables = {name: roomy | given.get(name, {}) for name, roomy in _FOR_A_WORLD.items()}
        return Policy.model_validate(given | tables)


_FOR_A_WORLD: dict[str, dict[str, Any]] = {
    "bands": {"max_turns": (1, 200), "local_token_budget": (100, 2_000_000)},
    "default_envelope": {"max_turns": 50, "local_token_budget": 500_000},
}


def by_path(keys: Mapping[str, Any]) -> dict[str, Any]:
    """Some keys of a policy, with those of its tables as `allowance.turns`."""
    return {
        name + inner: each
        for name, value in keys.items()
        for inner, each in (
            {f".{k}": v for k, v in value.items()} if isinstance(value, dict) else {"": value}
        ).items()
    }


def require_prices(models: Iterable[LiveModel], code: str) -> None:
    if unpriced := ", ".join(model.name for model in models if model.price is None):
        message = (
            f"A cap in dollars cannot hold for a model that is unpriced: {unpriced}. "
            "Give it a price in the file that LABHOUR_MODELS names, or go without the cap."
        )
        raise Refusal(code, message)

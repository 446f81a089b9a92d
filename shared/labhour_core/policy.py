"""What an exercise allows."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, StrictBool

from labhour_core.models import Table, validated

# Redis's Lua writes numbers with 14 significant digits.
MOST = 10**12

Count = Annotated[int, Field(strict=True, ge=0, le=MOST)]
Positive = Annotated[int, Field(strict=True, ge=1, le=MOST)]
Seconds = Annotated[int, Field(strict=True, ge=1, le=3600)]


def _ordered(band: tuple[int, int]) -> tuple[int, int]:
    if band[0] > band[1]:
        raise ValueError("a band is [least, greatest]")
    return band


Band = Annotated[tuple[Positive, Positive], AfterValidator(_ordered)]


class Bands(Table):
    max_turns: Band = (1, 30)
    local_token_budget: Band = (100, 100_000)
    timeout_seconds: Annotated[tuple[Seconds, Seconds], AfterValidator(_ordered)] = (5, 120)
    max_in_flight: Band = (1, 1)


class Allowance(Table):
    turns: Count = 60
    tokens: Count = 150_000


class Policy(Table):
    live: Literal["off", "volunteers", "all"] = "off"
    second_call: Literal["refuse", "wait"] = "refuse"
    require_witness: StrictBool = False
    pass_mark: Annotated[float, Field(strict=True, gt=0, le=1)] = 1
    repeats: Annotated[int, Field(strict=True, ge=1, le=20)] = 1
    max_attempts: Count = 0
    """0 for no limit."""
    scripted: StrictBool = True
    require_server_run: StrictBool = False
    calls_per_minute: Positive = 300
    max_output_tokens: Positive = 4096
    queue_timeout_seconds: Seconds = 120
    class_tokens: Count = 5_000_000
    bands: Bands = Bands()
    allowance: Allowance = Allowance()

    def overridden(self, overrides: Mapping[str, Any], where: str = "policy") -> "Policy":
        """This policy with `overrides` laid over it key by key, inside its tables too."""
        merged = self.model_dump()
        for key, value in overrides.items():
            both_tables = isinstance(value, dict) and isinstance(merged.get(key), dict)
            merged[key] = merged[key] | value if both_tables else value
        return validated(Policy, merged, "invalid_policy", where)

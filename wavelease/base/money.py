"""Money is an integer of micro-dollars everywhere but at the edges."""

from decimal import ROUND_CEILING, Decimal
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, Field

MICRO = 1_000_000
MOST_DOLLARS = 10**9
MOST_TOKENS = 10**15


def _number(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("must be a number")
    return value.strip().removeprefix("$") if isinstance(value, str) else value


Dollars = Annotated[
    float, BeforeValidator(_number), Field(gt=0, le=MOST_DOLLARS, allow_inf_nan=False)
]
Amount = Annotated[
    float, BeforeValidator(_number), Field(gt=0, le=MOST_TOKENS, allow_inf_nan=False)
]
"""Of dollars or of tokens."""
Tokens = Annotated[int, BeforeValidator(_number), Field(gt=0, le=MOST_TOKENS)]

_Rate = Annotated[float, Field(ge=0, le=10**6, allow_inf_nan=False)]


class Price(BaseModel, extra="forbid"):
    """Of a model, in dollars per million tokens. Cached tokens cost as much as input by default."""

    input: _Rate
    output: _Rate
    cache_read: _Rate | None = None
    cache_write: _Rate | None = None


def to_micro(dollars: float) -> int:
    """Rounded up, so that many tiny costs never add up to nothing. Float noise is dropped first."""
    return int((Decimal(f"{dollars:.14g}") * MICRO).to_integral_value(ROUND_CEILING))


def format_dollars(dollars: float | None) -> str:
    if dollars is None:
        return "unknown"
    return f"${dollars:,.2f}" if dollars == 0 or dollars >= 0.01 else f"${dollars:.6f}".rstrip("0")

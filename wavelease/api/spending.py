"""What an attempt has used, and how it asks the coordinator for more."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import add
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from wavelease.api.report import Output

MOST_USAGE = 10**15
MOST_MODELS = 50
LONGEST_MODEL_NAME = 200
_OTHER_MODELS = "others"

Dimension = Literal["usd", "tokens"]
DIMENSIONS: tuple[Dimension, ...] = ("usd", "tokens")

Quantity = Annotated[int, Field(ge=0, le=MOST_USAGE)]


@dataclass(frozen=True)
class Amount:
    micro_usd: int = 0
    tokens: int = 0

    def __getitem__(self, dimension: Dimension) -> int:
        return self.micro_usd if dimension == "usd" else self.tokens

    def __add__(self, other: "Amount") -> "Amount":
        return Amount(self.micro_usd + other.micro_usd, self.tokens + other.tokens)

    def __sub__(self, other: "Amount") -> "Amount":
        return Amount(self.micro_usd - other.micro_usd, self.tokens - other.tokens)

    def covers(self, other: "Amount") -> bool:
        return self.micro_usd >= other.micro_usd and self.tokens >= other.tokens

    def at_most(self, other: "Amount") -> "Amount":
        return Amount(min(self.micro_usd, other.micro_usd), min(self.tokens, other.tokens))


NO_LIMIT = Amount(MOST_USAGE, MOST_USAGE)


class ModelUsage(BaseModel):
    model: Output = Field(max_length=LONGEST_MODEL_NAME)
    micro_usd: Quantity = 0
    unpriced_tokens: Quantity = 0
    input_tokens: Quantity = 0
    """Without those that were read from a cache."""
    cached_input_tokens: Quantity = 0
    output_tokens: Quantity = 0


def by_model(
    ours: list[ModelUsage], theirs: list[ModelUsage], combine: Callable[[int, int], int] = add
) -> list[ModelUsage]:
    """Combines each model's figures. An agent names its models, so their number is limited."""
    rows = {row.model: row for row in ours}
    for row in theirs:
        name = row.model if row.model in rows or len(rows) < MOST_MODELS else _OTHER_MODELS
        before = rows.get(name, ModelUsage(model=name))
        figures = {
            field: min(combine(getattr(before, field), value), MOST_USAGE)
            for field, value in row
            if field != "model"
        }
        rows[name] = ModelUsage(model=name, **figures)
    return list(rows.values())


class Usage(BaseModel):
    """All that one attempt has used so far."""

    micro_usd: Quantity = 0
    tokens: Quantity = 0
    unpriced_tokens: Quantity = 0
    """Of `tokens`, those that were reported with no cost."""
    input_tokens: Quantity = 0
    cached_input_tokens: Quantity = 0
    output_tokens: Quantity = 0
    notional: bool = False
    """It ran on a subscription."""
    estimated: bool = False
    """A reply did not say what it had used, or a model was priced as its nearest relative."""
    models: list[ModelUsage] = Field([], max_length=MOST_MODELS + 1)

    def charge(self, unpriced_rate: int) -> Amount:
        """Dollars per million tokens are micro-dollars per token."""
        micro_usd = self.micro_usd + self.unpriced_tokens * unpriced_rate
        return Amount(min(micro_usd, MOST_USAGE), self.tokens)

    def combined(self, other: "Usage", combine: Callable[[int, int], int] = add) -> "Usage":
        figures = {
            name: type(value)(min(combine(value, getattr(other, name)), MOST_USAGE))
            for name, value in self
            if name != "models"
        }
        return Usage(**figures, models=by_model(self.models, other.models, combine))


class Ask(BaseModel):
    """What an attempt wants for its model calls. Each amount includes what it has spent."""

    number: Quantity
    """It rises with each, as a late one must not give back what was granted since."""
    keep: Amount
    """It has given the rest of its allowance back."""
    least: Amount | None
    """Without this, the call that waits cannot be made. None if it only looks ahead."""
    enough: Amount
    """For a reply that is unlikely to be cut short."""
    most: Amount


class Allowance(BaseModel):
    """How much an attempt may use in all. None is no limit."""

    micro_usd: int | None = None
    tokens: int | None = None
    last: bool = False
    """No more will come."""
    ceiling: Amount = NO_LIMIT
    """What it could have if no other attempt held or spent anything more."""
    shared: bool = False
    """Other attempts draw on the same budget, so to ask again would bring little more."""
    scarce: bool = False
    """Others may be waiting, so it is to give back what no call of its own needs."""

    @property
    def amount(self) -> Amount:
        return Amount(*(MOST_USAGE if n is None else n for n in (self.micro_usd, self.tokens)))


class NextCall(BaseModel):
    """The model call for which a task was stopped."""

    worst_case: Amount
    output_tokens: Quantity = 0
    """If a reply was cut short, the room that the next one needs."""

"""What has been spent, by whom and on what; and what a task usually costs."""

from pydantic import Field

from wavelease.api.view import View


class SpendRow(View, extra="allow"):
    """It also has each key that the rows were grouped by, such as `user` or `label:team`."""

    usd: float
    """As budgets were charged."""
    tokens: int
    attempts: int
    runs: int


class Spending(View):
    rows: list[SpendRow]
    """The dearest first."""


class Usual(View):
    """Dollars for one task that got done, with all of its attempts."""

    tasks: int = Field(ge=1)
    mean: float
    high: float
    """Nine in ten cost no more."""


class UsualCosts(View):
    """From one repository's latest tasks."""

    of_models: Usual | None
    by_agent: dict[str, Usual]
    of_commands: dict[str, Usual]
    """By alias, for those that have reported a cost."""

"""What a measurement gives, and how that is shown."""

from dataclasses import dataclass, field
from typing import Literal

_WIDEST_BAR = 40


@dataclass(frozen=True)
class Result:
    measure: str
    figure: float
    bound: Literal["at most", "at least"]
    target: float
    unit: str
    bars: dict[str, float] = field(default_factory=dict)
    """What the figure was worked out from."""
    bar_unit: str = ""

    @property
    def met(self) -> bool:
        return self.figure <= self.target if self.bound == "at most" else self.figure >= self.target

    def __str__(self) -> str:
        target = f"{self.bound} {self.target:g}{self.unit}: {'met' if self.met else 'MISSED'}"
        lines = [f"{self.measure}: {round(self.figure, 2):,g}{self.unit} ({target})"]
        for name, value in self.bars.items():
            bar = "#" * max(round(_WIDEST_BAR * value / max(self.bars.values())), 1)
            lines.append(f"  {name:<26}{bar:<{_WIDEST_BAR}} {value:,.1f} {self.bar_unit}")
        return "\n".join(lines)


def ratio(measure: str, most: float, bars: dict[str, float], unit: str) -> Result:
    """Of the second bar to the first."""
    small, large = bars.values()
    return Result(measure, large / small, "at most", most, "x", bars, unit)

"""Reads and writes lengths of time as people do: `90s`, `30m`, `1h30m`, `7d`."""

import re

_UNITS = {"d": 86_400, "h": 3_600, "m": 60, "s": 1}
_NUMBER = r"\d+(?:\.\d+)?"
_PART = re.compile(rf"({_NUMBER}) ?([dhms]) ?")
_LONGEST = 3_650 * _UNITS["d"]


def parse_duration(text: str) -> float:
    """Seconds. A bare number already is."""
    spelled = text.strip().lower()
    if re.fullmatch(_NUMBER, spelled):
        spelled += "s"
    if not spelled or _PART.sub("", spelled):
        raise ValueError(f"{text!r} is not a duration; write it like 90s, 30m or 2h")
    seconds = sum(float(number) * _UNITS[unit] for number, unit in _PART.findall(spelled))
    if seconds > _LONGEST:
        raise ValueError(f"{text!r} is longer than the limit of ten years")
    return seconds


def format_duration(seconds: float) -> str:
    """The two largest units, or tenths of a second for a short time."""
    if seconds < 10:
        return f"{round(seconds, 1):g}s"
    parts, rest = [], round(seconds)
    for unit, size in _UNITS.items():
        number, rest = divmod(rest, size)
        if number:
            parts.append(f"{number}{unit}")
    return " ".join(parts[:2])

"""A run's bad news in words, the same in the terminal, notifications and the pull request."""

from collections.abc import Iterator, Sequence

from wavelease.api.report import Caveat
from wavelease.base.text import counted, cut, listed


def set_aside_in_words(files: Sequence[str]) -> str:
    if not files:
        return ""
    return f"Set aside, and no part of the change (ignored, or a tool's own): {listed(files, 50)}"


def within(caveats: Sequence[Caveat], room: int) -> Iterator[Caveat]:
    """About `room` characters of them. Details are shortened before a caveat is left out."""
    details = sum(len(caveat.details) for caveat in caveats)
    share = max((room - sum(len(caveat.text) for caveat in caveats)) // max(details, 1), 200)
    for number, caveat in enumerate(caveats):
        if room <= 0:
            rest = f"{counted(len(caveats) - number, 'more caveat')}: see `wavelease status --json`"
            yield Caveat(kind=caveat.kind, task=None, text=rest, details=[])
            return
        shown, room = list[str](), room - len(caveat.text)
        for detail in caveat.details:
            if room <= 0:
                shown.append(f"and {len(caveat.details) - len(shown)} more")
                break
            shown.append(cut(detail, min(share, 2_000)))
            room -= len(shown[-1])
        yield caveat.model_copy(update={"details": shown})


def as_text(caveats: Sequence[Caveat], room: int) -> Iterator[str]:
    for caveat in within(caveats, room):
        yield f"- {caveat.text}"
        yield from ("    " + detail.replace("\n", "\n    ") for detail in caveat.details)

"""Entries as text for a model, within a budget."""

import math
import re
from collections.abc import Sequence

from coordinator.features.knowledge.search import terms
from wavelease.api.knowledge import Entry, Kind
from wavelease.api.wording import why_stale
from wavelease.base.text import headline, listed

# Near enough for English and code in the common tokenizers.
_BYTES_PER_TOKEN = 4
_INDEX_SHARE = 4
_WORTH_QUOTING = 50
_CUT = " [...]"
_SECTION = re.compile(r"^(?=##+ )", re.MULTILINE)


def tokens_in(text: str) -> int:
    return math.ceil(len(text.encode()) / _BYTES_PER_TOKEN)


def within(text: str, tokens: int) -> str:
    """Its start."""
    if tokens_in(text) <= tokens:
        return text
    room = max(tokens * _BYTES_PER_TOKEN - len(_CUT), 0)
    return text.encode()[:room].decode(errors="ignore") + _CUT


def listing(entries: Sequence[Entry]) -> str:
    return (
        "".join(within(_quoted(e), 1_000) + "\n\n" for e in entries).strip() or "Nothing matches."
    )


def section(
    index: Sequence[tuple[int, str]], best: Sequence[Entry], tokens: int, question: str
) -> tuple[str, list[Entry]]:
    """The index takes a quarter at most, and one entry half of the rest if others follow."""
    text = "" if best else "Nothing matches.\n\n"
    text += "## Index\n" if index else ""
    for id_, title in index:
        longer = f"{text}- [{id_}] {headline(title, 80)}\n"
        if tokens_in(longer) > (tokens // _INDEX_SHARE if best else tokens):
            break
        text = longer
    cited = list[Entry]()
    for entry in best:
        left = tokens - tokens_in(text) - 1
        whole, share = _quoted(entry), left if entry is best[-1] else max(left // 2, min(left, 100))
        if cited and share < min(tokens_in(whole), _WORTH_QUOTING):
            break
        if tokens_in(whole) > share:
            whole = _quoted(entry.model_copy(update={"body": _from_best(entry.body, question)}))
        text += f"\n{within(whole, share)}\n"
        cited.append(entry)
    return text.strip(), cited


def _from_best(body: str, question: str) -> str:
    """From the section with the most of the question's words, so that a cut leaves the answer."""
    parts, stems = _SECTION.split(body), [word[:5] for word in terms(question)[:32]]
    scores = [sum(math.log1p(part.casefold().count(stem)) for stem in stems) for part in parts]
    at = scores.index(max(scores))
    return f"{_CUT.strip()}\n{''.join(parts[at:])}" if "".join(parts[:at]).strip() else body


def _quoted(entry: Entry) -> str:
    """The warning comes before the words, so that no cut takes it."""
    facts = [entry.insight_type or entry.kind, entry.category]
    facts += [f"confidence {entry.confidence:.2f}"] if entry.kind == Kind.INSIGHT else []
    facts += ["not yet audited"] if entry.kind == Kind.CLAIM and not entry.validations else []
    facts += [f"possibly stale: {why_stale(entry)}" * entry.possibly_stale]
    facts += [f"files: {listed(entry.file_patterns, 5)}"] if entry.file_patterns else []
    evidence = f"\nEvidence: {entry.evidence}" if entry.evidence else ""
    heading = f"## [{entry.entry_id}] {headline(entry.title, 200)}"
    return f"{heading}\n({'; '.join(filter(None, facts))})\n{entry.body}{evidence}".strip()

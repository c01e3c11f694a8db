"""Full-text search: PostgreSQL's own, and FTS5 on SQLite."""

import re
import unicodedata

from sqlalchemy import Select, Text, column, false, func, literal_column, table
from sqlalchemy.orm import Session

from coordinator.store.database import is_sqlite
from coordinator.store.tables import SEARCH_INDEX, Entry
from wavelease.api.knowledge import Content

_MOST_TERMS = 32
_TITLE_WEIGHT = 3
_WORD = re.compile(r"[^\W_]{1,100}")
# Thai, Lao, Japanese and Chinese have no spaces, so they are found by pairs of characters.
_UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]+")
# FTS5 has no such list, and would find every entry for "what is the".
_COMMON = frozenset(
    re.findall(
        r"\w+",
        """a about all an and any are as at be been but by can do does for from had has have how i
        if in into is it its me my no not of on or our should so than that the their them then there
        these they this to us was we were what when where which who why will with you your""",
    )
)
_INDEX = table(SEARCH_INDEX, column("rowid"), column("words"), column("rank"))


def words_of(content: Content) -> str:
    parts = [content.body, content.category, content.evidence, *content.file_patterns]
    text = " ".join([content.title] * _TITLE_WEIGHT + list(filter(None, parts)))
    return " ".join(terms(text, singly_too=True))


def terms(text: str, singly_too: bool = False) -> list[str]:
    def spaced(run: re.Match[str]) -> str:
        pairs = [run[0][at : at + 2] for at in range(len(run[0]) - 1)]
        return f" {' '.join([*pairs, *run[0]] if singly_too or not pairs else pairs)} "

    plain = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    words = _WORD.findall(_UNSPACED.sub(spaced, plain.casefold()))
    return [word for word in words if word not in _COMMON]


def best(session: Session, entries: Select[Entry], query: str) -> Select[Entry]:
    """Those with any of its words, the best first. No word is read as an operator."""
    wanted = list(dict.fromkeys(terms(query)))[:_MOST_TERMS]
    if not wanted:
        return entries.where(false())
    if is_sqlite(session):
        matches = _INDEX.c.words.match(" OR ".join(f'"{word}"' for word in wanted))
        ranked = entries.join(_INDEX, _INDEX.c.rowid == Entry.id).where(matches)
        return ranked.order_by(_INDEX.c.rank, Entry.confidence.desc(), Entry.id.desc())
    english = literal_column("'english'", Text)
    vector = func.to_tsvector(english, Entry.words)
    asked = func.websearch_to_tsquery(english, " or ".join(wanted))
    rank = func.ts_rank(vector, asked, 1)  # 1: a long page gains less from its length.
    ranked = entries.where(vector.bool_op("@@")(asked))
    return ranked.order_by(rank.desc(), Entry.confidence.desc(), Entry.id.desc())

"""Cuts a document into the slices that one extractor each reads."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

from sqlalchemy.orm import Session

from coordinator.features.extraction.sources import documents
from coordinator.store.tables.extraction import Document
from wavelease.api.extraction import ExtractionRequest, SliceRequest
from wavelease.base.text import listed
from wavelease.errors import Code, WaveleaseError, invalid

MOST = 5_000

Span = tuple[int, int]
Bookmarks = Sequence[tuple[int, str, int]]


class Sizes(NamedTuple):
    threshold: int
    window: int
    overlap: int

    @classmethod
    def of(cls, request: ExtractionRequest) -> Self:
        window = request.slice_window or 180_000
        overlap = request.slice_overlap or min(2_000, window // 10)
        if overlap > window // 2:
            raise invalid("slice_overlap can be half of slice_window at most.")
        return cls(request.slice_threshold or 200_000, window, overlap)


def windows(whole: Span, sizes: Sizes, bookmarks: Bookmarks) -> list[Span]:
    """Each begins at a bookmark if one is near, and the one before reads on past that."""
    (start, stop), found = whole, list[Span]()
    by_depth = [[at for its, _, at in bookmarks if its <= depth] for depth in range(3)]
    while stop - whole[0] > sizes.threshold and stop - start > sizes.window:
        latest = start + sizes.window - sizes.overlap
        marks = (some[n - 1] for some in by_depth if (n := bisect_right(some, latest)))
        cut = next((at for at in marks if at > start + sizes.window // 4), latest)
        found.append((start, cut + sizes.overlap))
        start = cut
        if len(found) > MOST:
            raise too_many()
    return [*found, (start, stop)]


def asked_for(session: Session, document: Document, name: str, wanted: SliceRequest) -> Span:
    if wanted.chapter is not None:
        return _chapter(document, name, wanted.chapter)
    if wanted.page_start or wanted.page_end:
        first, last = wanted.page_start or 1, wanted.page_end or document.pages or 1
        if not first <= last <= (document.pages or 0):
            raise invalid(
                f"{name} has {document.pages or 'no'} pages, and so none {first} to {last}."
            )
        begins, ends = (documents.start_of_page(session, document, n) for n in (first, last + 1))
        return begins, ends
    start, size = wanted.char_start or 0, document.characters
    if start >= (stop := size if wanted.char_end is None else min(wanted.char_end, size)):
        raise invalid(f"{name} has {size:,} characters, and none from {start:,} to {stop:,}.")
    return start, stop


def is_covered(span: Span, others: Iterable[Span]) -> bool:
    reached = span[0]
    for start, stop in sorted(others):
        reached = max(reached, stop) if start <= reached else reached
    return reached >= span[1]


def too_many() -> WaveleaseError:
    return WaveleaseError(Code.TOO_LARGE, f"An extraction has {MOST:,} slices at most.")


def _chapter(document: Document, name: str, wanted: int | str) -> Span:
    marks = document.bookmarks
    chapters = [mark for mark in marks if mark[0] == 0]
    if isinstance(wanted, int):
        found = chapters[wanted - 1 : wanted]
    else:
        words = wanted.strip().casefold()
        found = [mark for mark in marks if mark[1].casefold() == words]
        found = found or [mark for mark in marks if words in mark[1].casefold()]
    if len(found) != 1:
        known = listed((title for _, title, _ in found or chapters), 30) or "no bookmarks"
        raise invalid(f"{wanted!r} is not one chapter of {name}, which has {known}.")
    depth, _, start = found[0]
    return start, next(
        (at for its, _, at in marks if its <= depth and at > start), document.characters
    )

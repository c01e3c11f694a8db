"""`reading FILE KIND OUT` writes a source's text as lines of JSON.

Each is a page's number and a piece of its text. The last has the bookmarks.
"""

import json
import re
import resource
import signal
import sys
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from coordinator.features.extraction.programs import REFUSED
from coordinator.features.extraction.quotes import plain
from wavelease.base.decoding import decode
from wavelease.errors import PlanError

_MEMORY, _MOST_CHARACTERS, _PIECE = 3 * 2**30, 100 * 2**20, 20_000
_MOST_BOOKMARKS = 10_000
_SET_APART = (
    "article,aside,blockquote,br,caption,dd,details,div,dt,figcaption,footer,h1,h2,h3,h4,h5,h6,"
    "header,hr,li,nav,p,pre,section,summary,td,th,tr,address,center,main,option,legend"
)

# A parser's time grows with the square of how deep elements are nested.
_HTML_SECONDS, _HTML_SECONDS_PER_BYTE = 2, 2e-6
Bookmarks = list[tuple[int, str, int]]


class Unreadable(Exception):
    pass


def _pdf(file: Path, bookmarks: Bookmarks) -> Iterator[str]:
    import pypdfium2

    with file.open("rb") as stream:
        stream.seek(max(file.stat().st_size - 2**16, 0))
        is_whole = b"%%EOF" in stream.read()
    try:
        document, by_page, start = pypdfium2.PdfDocument(file), defaultdict(list), 0
        if not is_whole:
            raise Unreadable("is a broken PDF: its end is missing")
        for mark in document.get_toc():
            if mark.level < 3 and (target := mark.get_dest()):
                by_page[target.get_index()].append((mark.level, plain(mark.get_title()).strip()))
        for number, page in enumerate(document):
            text = plain(_with_exponents(page.get_textpage())) + "\n"
            page.close()
            for depth, title in by_page[number]:
                bookmarks.append((depth, title[:400], start + max(text.find(title), 0)))
            start += len(text)
            yield text
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY):
            raise Unreadable("is an encrypted PDF. Save a copy without its password") from None
        raise Unreadable(f"is a broken PDF: {str(error).rstrip('.')}") from None


def _with_exponents(page: Any) -> str:
    """PDFium reads two to the 128th as 2128."""
    from pypdfium2.raw import FPDFText_GetCharIndexFromTextIndex

    text: str = page.get_text_range()
    wide = [found.start() for found in re.finditer("[\U00010000-\U0010ffff]", text)]

    def marked(pair: re.Match[str]) -> str:
        units = (at + bisect(wide, at) for at in (pair.start(), pair.end(1)))  # Of UTF-16.
        places = [FPDFText_GetCharIndexFromTextIndex(page, at) for at in units]
        if min(places) < 0:
            return pair[0]
        (_, foot, _, head), (_, low, _, high) = map(page.get_charbox, places)
        is_raised = low > foot + (head - foot) / 3 and high - low < 0.85 * (head - foot)
        return f"{pair[0]}^" if is_raised and low < head else pair[0]

    return re.sub(r"[0-9](?=([-\u2212]?)[0-9])", marked, text)


def _as_shown(html: bytes) -> str:
    # Not by lxml, which drops without a word what is nested deep, or follows a stray </html>.
    from selectolax.lexbor import LexborHTMLParser

    signal.setitimer(signal.ITIMER_VIRTUAL, _HTML_SECONDS + len(html) * _HTML_SECONDS_PER_BYTE)
    (page := LexborHTMLParser(html, encoding=True)).strip_tags(
        ["script", "style", "template", "del"]
    )
    for node in page.css("[hidden]:not([hidden=until-found])"):
        node.remove(recursive=False)
    for node in page.css("sup,sub"):
        node.insert_before("^" if node.tag == "sup" else "_")
    for node in page.css(_SET_APART):
        gap = "\t" if node.tag in ("td", "th") else "\n"
        node.insert_before(gap)
        node.insert_after(gap)
    text = page.body.text() if page.body else ""
    if "\ufffd" in text and "\ufffd".encode() not in html:
        raise Unreadable("is not in UTF-8, nor in an encoding that it declares. Save it as UTF-8")
    return re.sub(r"\n\s*\n", "\n\n", text)


def _text(file: Path, kind: str) -> list[str]:
    try:
        text = _as_shown(file.read_bytes()) if kind == "html" else decode(file.read_bytes(), None)
    except PlanError:
        raise Unreadable(
            "is neither a PDF nor text in UTF-8, UTF-16 or Windows-1252. If it is packed, unpack it"
        ) from None
    *ended, last = plain(text).split("\f")  # As an RFC has its pages.
    return [page + "\f" for page in ended] + [last] * bool(last.strip())


def _write(file: Path, kind: str, out: Path) -> None:
    bookmarks, size, blank, number = Bookmarks(), 0, 0, 0
    with out.open("w") as lines:
        for number, text in enumerate(
            _pdf(file, bookmarks) if kind == "pdf" else _text(file, kind), 1
        ):
            if (size := size + len(text)) > _MOST_CHARACTERS:
                raise Unreadable("has over 100 MB of text")
            blank += not text.strip()
            for at in range(0, len(text), _PIECE):
                print(json.dumps([number, text[at : at + _PIECE]]), file=lines)
        if kind == "pdf" and blank > number / 2:
            raise Unreadable(
                f"looks scanned: {blank} of its {number} pages have no text. Run OCR on it"
            )
        if blank == number:
            raise Unreadable("has no text")
        facts = {"characters": size, "pages": number if kind == "pdf" or number > 1 else None}
        marks = sorted(bookmarks[:_MOST_BOOKMARKS], key=lambda mark: mark[2])
        print(json.dumps(facts | {"pages_without_text": blank, "bookmarks": marks}), file=lines)


if __name__ == "__main__":
    with suppress(ValueError):  # It is lower already.
        resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY, _MEMORY))
    try:
        _write(Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3]))
    except Unreadable as cause:
        print(cause)
        sys.exit(REFUSED)

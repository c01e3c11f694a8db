"""Turns templates into responses. Whatever is put into one is escaped, and stays text."""

import json
import re
import shlex
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, PlainTextResponse, RedirectResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from coordinator import links
from coordinator.web.visitors import form_key
from wavelease.api import wording
from wavelease.base import text
from wavelease.base.durations import format_duration
from wavelease.base.money import format_dollars

_SOURCES = " ".join(f"{kind}-src 'self';" for kind in ("script", "style", "img", "connect"))
HEADERS = {
    "content-security-policy": f"default-src 'none'; {_SOURCES} "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cross-origin-opener-policy": "same-origin",
    "cache-control": "no-store",
}
# A browser takes `//host` and `/\host` for another site.
_OUR_PATH = re.compile(r"/(?![/\\])[!-~]*")


def render(request: Request, page: str, status: int = 200, /, **values: object) -> Response:
    html = (
        _templates()
        .get_template(f"{page}.html")
        .render(
            visitor=getattr(request.state, "visitor", None), form_key=form_key(request), **values
        )
    )
    return HTMLResponse(html, status, HEADERS)


def plain(content: str) -> Response:
    return PlainTextResponse(content, headers=HEADERS)


def redirect(path: str | None) -> Response:
    """Only ever to one of our own pages."""
    return RedirectResponse(path if path and _OUR_PATH.fullmatch(path) else "/", 303, HEADERS)


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.globals |= {"links": links, "wording": wording, "release": version("wavelease")}
    templates.filters |= {
        "as_text": _as_text,
        "command": shlex.join,
        "counted": text.counted,
        "cut": text.cut,
        "dollars": format_dollars,
        "duration": format_duration,
        "from_now": _from_now,
        "headline": text.headline,
        "listed": text.listed,
        "number": "{:,}".format,
        "until": _until,
    }
    return templates


def _shown(value: object) -> object:
    if isinstance(value, str) and not isinstance(value, Markup):
        return text.printable(value)
    return "" if value is None else value


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)


def _until(start: datetime, end: datetime | None) -> str:
    return format_duration(max(((end or datetime.now(UTC)) - start).total_seconds(), 0))


def _from_now(moment: datetime) -> str:
    """Coarse, so that a page that is left open does not flicker."""
    seconds = (moment - datetime.now(UTC)).total_seconds()
    if -60 < seconds < 1:
        return "just now"
    length = format_duration(round(abs(seconds))).partition(" ")[0]
    return f"in {length}" if seconds > 0 else f"{length} ago"

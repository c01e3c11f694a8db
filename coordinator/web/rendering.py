"""Turns templates into responses. Whatever is put into one is escaped, and stays text."""

import json
import re
import shlex
from datetime import UTC, datetime
from functools import cache, partial
from http import HTTPStatus
from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse, PlainTextResponse, RedirectResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from coordinator import links
from coordinator.features.runs import answers
from coordinator.views import sections
from coordinator.web import highlighting, markdown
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

Pages = partial(APIRouter, include_in_schema=False)


def render(request: Request, page: str, status: int = 200, /, **values: object) -> Response:
    visitor, backend = getattr(request.state, "visitor", None), request.app.state.backend
    has_a_frame = (
        visitor and status < HTTPStatus.INTERNAL_SERVER_ERROR and not is_a_refresh(request)
    )
    values |= {
        "visitor": visitor,
        "form_key": form_key(request),
        "used": sections.used(backend, visitor) if visitor and has_a_frame else (),
        "offer": partial(answers.offer, backend, visitor) if visitor else None,
    }
    return HTMLResponse(_templates().get_template(f"{page}.html").render(values), status, HEADERS)


def is_a_refresh(request: Request) -> bool:
    return "wavelease-refresh" in request.headers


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
    templates.globals |= {"links": links, "wording": wording}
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
        "markdown": markdown.rendered,
        "narrowed": _narrowed,
        "revealed": highlighting.revealed,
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


def _narrowed(name: str, most: int) -> str:
    """Names that are made alike differ at their end."""
    head = (most - 1) // 3
    return name if len(name) <= most else f"{name[:head]}\u2026{name[head + 1 - most :]}"


def _until(start: datetime, end: datetime | None) -> str:
    return format_duration(max(((end or datetime.now(UTC)) - start).total_seconds(), 0))


def _from_now(moment: datetime) -> str:
    """Coarse, so that a page that is left open does not flicker."""
    seconds = (moment - datetime.now(UTC)).total_seconds()
    if -60 < seconds < 1:
        return "just now"
    length = format_duration(round(abs(seconds))).partition(" ")[0]
    return f"in {length}" if seconds > 0 else f"{length} ago"

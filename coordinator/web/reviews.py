"""A run's review page, its files one by one, and the forms on them."""

import re
from dataclasses import replace
from typing import Annotated

from fastapi import Query, Request, Response

from coordinator import links
from coordinator.access.principal import Principal
from coordinator.engine.core.backend import Backend
from coordinator.features.reviewing import comments, diffs, reading
from coordinator.features.status import inbox, summaries
from coordinator.inputs import Id, Serial, Service
from coordinator.paging import Window
from coordinator.web import file_tree, highlighting
from coordinator.web.rendering import Pages, is_a_refresh, redirect, render
from coordinator.web.typed import Typed
from coordinator.web.visitors import Form, Visitor
from wavelease.errors import Code, WaveleaseError, invalid

router = Pages(prefix="/runs/{run_id}/review")

Commit = Annotated[str | None, Query(pattern=r"^[0-9a-f]{40}$")]
Since = Annotated[str, Query(pattern=r"^([0-9a-f]{40}|base|parent)$")]
_FILES = reading.Part().count


@router.get("")
def review(
    request: Request,
    backend: Service,
    visitor: Visitor,
    run_id: Id,
    commit: Commit = None,
    since: Since = diffs.BASE,
    q: Typed = "",
    page: Serial = 0,
) -> Response:
    """Its address names a commit, so that what is being read never changes."""
    about = backend, visitor, run_id
    if commit is None:
        commit, since = reading.where_to_begin(*about)
        if commit:
            return redirect(links.to_review(run_id, commit, since))
        return render(request, "review_nothing", run=summaries.summary(*about))
    shown = files_of(request, *about, commit, since, reading.Part(page * _FILES, words=q))
    waiting = inbox.list_decisions(*about, (), Window()).items
    return render(
        request,
        "review",
        run=summaries.summary(*about),
        approvals=[one for one in waiting if one.context.get("commit") == commit],
        asked={"commit": commit, "since": since, "q": q},
        page=page,
        per_page=_FILES,
        tree=file_tree.rows(shown[0].matching, page * _FILES, _FILES),
        reading=shown[0],
        lines=shown[1],
    )


def files_of(
    request: Request,
    backend: Backend,
    visitor: Principal,
    run_id: str,
    commit: str,
    since: str,
    part: reading.Part,
) -> tuple[reading.Reading, dict[int, list[highlighting.Row]]]:
    """A page that is open has its files' lines, or fetches them as they come into view."""
    is_open = is_a_refresh(request)
    diff_id = diffs.ask_for(backend, visitor, run_id, commit, since, afresh=not is_open)
    part = replace(part, lines=0) if is_open else part
    return _with_lines(reading.read(backend, visitor, run_id, diff_id, part))


@router.get("/{diff_id}/{number}")
def one_file(
    request: Request, backend: Service, visitor: Visitor, run_id: Id, diff_id: Id, number: Serial
) -> Response:
    found, lines = _with_lines(
        reading.read(backend, visitor, run_id, diff_id, reading.Part(number, 1))
    )
    if not found.files:
        raise WaveleaseError(Code.NOT_FOUND, "The diff has no such file.")
    run = summaries.summary(backend, visitor, run_id)
    return render(request, "review_file", run=run, reading=found, lines=lines)


@router.post("/{diff_id}/{number}/viewed")
def mark(
    backend: Service, visitor: Visitor, run_id: Id, diff_id: Id, number: Serial, form: Form
) -> Response:
    comments.mark(backend, visitor, run_id, diff_id, number, "viewed" in form)
    return redirect(form.get("back"))


@router.post("/{diff_id}/{number}/comment")
def comment(
    backend: Service, visitor: Visitor, run_id: Id, diff_id: Id, number: Serial, form: Form
) -> Response:
    if (line := form.get("line", "").strip()) and not re.fullmatch(r"-?[0-9]{1,9}", line):
        raise invalid("A line is a number, or like -12 if it is gone.")
    place = number, int(line) if line else None
    comments.add(backend, visitor, run_id, diff_id, place, form.get("text", ""))
    return redirect(form.get("back"))


@router.post("/remove/{number}")
def remove(backend: Service, visitor: Visitor, run_id: Id, number: Serial, form: Form) -> Response:
    comments.remove(backend, visitor, run_id, number)
    return redirect(form.get("back"))


@router.post("/{diff_id}/send")
def send(backend: Service, visitor: Visitor, run_id: Id, diff_id: Id, form: Form) -> Response:
    comments.send(backend, visitor, run_id, diff_id, form.get("text", ""))
    return redirect(form.get("back"))


def _with_lines(
    found: reading.Reading,
) -> tuple[reading.Reading, dict[int, list[highlighting.Row]]]:
    whole = [one for one in found.files if one.hunks is not None]
    rows = highlighting.coloured([(one.file.path, one.hunks or "") for one in whole])
    return found, {one.file.position: its for one, its in zip(whole, rows, strict=True)}

"""A task's page and its forms, and its log and diff as plain text."""

from collections.abc import Iterator
from typing import Annotated

from fastapi import Query, Request, Response
from fastapi.responses import StreamingResponse

from coordinator import links
from coordinator.access.principal import Capability, Principal
from coordinator.engine.core.backend import Backend
from coordinator.features.reviewing import diffs
from coordinator.features.reviewing.reading import Part
from coordinator.features.status import inbox, summaries
from coordinator.features.talking import edits, telling
from coordinator.features.telemetry.files import records as files
from coordinator.inputs import Id, Service
from coordinator.paging import Window
from coordinator.views import logs, reports
from coordinator.views.task_details import details
from coordinator.web import conversation, typed
from coordinator.web.highlighting import Row
from coordinator.web.rendering import HEADERS, Pages, plain, redirect, render
from coordinator.web.reviews import files_of
from coordinator.web.visitors import Form, Visitor
from wavelease.api.operations.declaring import body_of
from wavelease.api.talking import EditRequest, TellRequest
from wavelease.errors import Code, WaveleaseError
from wavelease.plan.model import Task

router = Pages(prefix="/runs/{run_id}")

AttemptNumber = Annotated[int | None, Query(ge=1, le=2**31)]
# One to two of these are shown. The start moves in whole steps, so what is being read stays put.
_LOG_STEP = 20_000


@router.get("/task")
def task_page(
    request: Request,
    backend: Service,
    visitor: Visitor,
    run_id: Id,
    alias: Id,
    attempt: AttemptNumber = None,
) -> Response:
    run_id, task = reports.get_task(backend, visitor, alias, run_id)
    about = (backend, visitor, run_id)
    more = details(*about, task.alias)
    number, log = attempt or len(task.attempts), ""
    skipped = max(more.log_sizes.get(number, 0) // _LOG_STEP - 1, 0) * _LOG_STEP
    is_latest = number == len(task.attempts)
    commit = (task.commit if is_latest else None) or more.saved.get(number)
    artifacts, found, lines = [], None, dict[int, list[Row]]()
    if more.spec:
        artifacts = files.of_run(*about, task.alias, Window(limit=200)).items
        log = "".join(_log(*about, task.alias, number or None, skipped))
    if more.spec and commit:
        found, lines = files_of(request, *about, commit, diffs.PARENT, Part(lines=500))
    heard = [one for one in more.messages if one.attempt == number]
    return render(
        request,
        "task",
        run=summaries.summary(*about),
        task=task,
        details=more,
        decision=task.decision_id and inbox.get(backend, visitor, task.decision_id),
        log={"attempt": number, "skipped": skipped, "text": conversation.as_on_a_terminal(log)},
        turns=list(conversation.turns(log, skipped, heard)) if task.harness else None,
        artifacts=artifacts,
        reading=found,
        lines=lines,
        events=reports.latest_events(*about, task.alias, Window(limit=30)),
    )


@router.post("/tell")
def tell(backend: Service, visitor: Visitor, run_id: Id, form: Form) -> Response:
    said = {"alias": form.get("alias"), "text": form.get("text", ""), "now": "now" in form}
    told = telling.tell(backend, visitor, run_id, body_of(TellRequest, **said))
    return redirect(links.to_task(run_id, told.alias))


@router.get("/correct")
def correction(
    request: Request, backend: Service, visitor: Visitor, run_id: Id, alias: Id
) -> Response:
    visitor.require(Capability.SUBMIT)
    if (spec := details(backend, visitor, run_id, alias).spec) is None:
        raise WaveleaseError(Code.FORBIDDEN, "This run is masked for you.")
    return render(request, "correct", run_id=run_id, alias=alias, fields=_correctable(spec))


@router.post("/correct")
def correct(backend: Service, visitor: Visitor, run_id: Id, form: Form) -> Response:
    """Only what the person has changed is sent, so that a new `verify` alone calls no model."""
    alias, changes = form.get("alias", ""), dict[str, object]()
    for name in EditRequest.model_fields.keys() - {"alias"}:
        if (text := form.get(name, "").strip()) != form.get(f"old_{name}", "").strip():
            emptied = {"timeout": Task.model_fields["timeout"].default, "model": None}.get(name, "")
            changes[name] = typed.paths(text) if name == "writes" else text or emptied
    edits.edit(backend, visitor, run_id, body_of(EditRequest, alias=alias, **changes))
    return redirect(links.to_task(run_id, alias))


@router.get("/log")
def whole_log(
    backend: Service, visitor: Visitor, run_id: Id, alias: Id, attempt: AttemptNumber = None
) -> Response:
    number = logs.read(backend, visitor, run_id, alias, attempt, 2**31).attempt
    pieces = _log(backend, visitor, run_id, alias, number, 0)
    return StreamingResponse(pieces, headers=HEADERS, media_type="text/plain")


@router.get("/diff")
def whole_diff(backend: Service, visitor: Visitor, run_id: Id, alias: Id) -> Response:
    return plain(_patch(backend, visitor, run_id, alias))


def _log(
    backend: Backend, visitor: Principal, run_id: str, alias: str, number: int | None, offset: int
) -> Iterator[str]:
    while (piece := logs.read(backend, visitor, run_id, alias, number, offset)).text:
        yield piece.text
        offset = piece.offset


def _patch(backend: Backend, visitor: Principal, run_id: str, alias: str) -> str:
    found = reports.list_patches(backend, visitor, run_id, alias, Window()).items
    return found[0].text if found else ""


def _correctable(spec: Task) -> dict[str, str]:
    work = {"run": spec.run} if spec.run else {"description": spec.description, "model": spec.model}
    rest = {"verify": spec.verify, "writes": "\n".join(spec.writes or ()), "timeout": spec.timeout}
    return {name: value or "" for name, value in (work | rest).items()}

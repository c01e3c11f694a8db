"""Starts the run that takes claims from the slices that are not done."""

from contextlib import suppress
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.exc import IntegrityError

from coordinator.access import tenants, tokens
from coordinator.access.principal import Capability, Principal
from coordinator.engine.core.backend import Backend
from coordinator.engine.core.change import Change
from coordinator.engine.core.queries import wrong_state
from coordinator.engine.rules.states import OPEN_RUN
from coordinator.features.extraction import scope as scopes
from coordinator.features.extraction import tasks
from coordinator.features.extraction.claims import spines
from coordinator.features.extraction.scope import Scope
from coordinator.features.extraction.sources import registry, slicing
from coordinator.features.extraction.tasks import ToDo
from coordinator.features.runs import submit
from coordinator.store.tables import Run
from coordinator.store.tables.extraction import Extraction, Slice, Source
from wavelease.api import extraction as view
from wavelease.api.extraction import ExtractionRequest, SourceRequest
from wavelease.api.operations.declaring import body_of
from wavelease.base.text import listed
from wavelease.errors import Code, WaveleaseError
from wavelease.git.git import GitError
from wavelease.plan import roster_file, rubric
from wavelease.plan.loader import Plan
from wavelease.plan.model import Task


def extract(backend: Backend, principal: Principal, request: ExtractionRequest) -> view.Extraction:
    """If a run of the fleet has all of those slices in hand, this returns that one."""
    principal.require(Capability.SUBMIT)
    try:
        with backend.database.write() as session:
            ready = _get_ready(scopes.of(session, principal, to_write=True), request)
    except IntegrityError:
        message = "One of these sources or spines is being added by another call, or is classified."
        raise WaveleaseError(Code.ALREADY_EXISTS, message) from None
    if not ready.reply.run_id:
        run = submit.submit(backend, principal, ready.plan, place=ready.place)
        ready.reply.run_id = run.run_id
        ready.reply.warnings += run.warnings
    return ready.reply


@dataclass(frozen=True)
class _Ready:
    """An extraction whose sources and spines are stored, and whose run is not."""

    plan: Plan
    extraction: Extraction
    slices: list[Slice]
    reply: view.Extraction

    def place(self, change: Change, run: Run) -> None:
        self.extraction.run_key, self.extraction.created_at = run.key, change.now
        change.session.add_all([self.extraction, *self.slices])


def project(backend: Backend, principal: Principal, name: str) -> view.Project:
    with backend.database.read() as session:
        scope = scopes.of(session, principal)
        sources = registry.shown(scope, scope.project(name))
        its = [spines.shown(scope, spine) for spine in scope.spines(name)]
        return view.Project(project=name, sources=sources, spines=its)


def schema_in(backend: Backend, repo: str | None, name: str) -> rubric.Rubric | str:
    """For a caller that sends no file, but says where it works."""
    files = [f"{rubric.FOLDER}/{name}.{suffix}" for suffix in ("yaml", "yml")]
    if repo and "/" not in name:
        with suppress(GitError):
            tenants.require_allowed(backend, repo, to_read=True)
            if found := roster_file.read(repo, "HEAD", files):
                return rubric.load(name, found[1], found[0])
    return name


def _get_ready(scope: Scope, request: ExtractionRequest) -> _Ready:
    given, tenant = request.rubric, scope.principal.tenant
    schema = rubric.built_in(given) if isinstance(given, str) else given
    name, sizes = schema.name or tokens.digest(schema.rubric), slicing.Sizes.of(request)
    sources = registry.register(scope, request)
    chosen = spines.choose(scope, request, schema)
    spines.attach_by_tag(scope, chosen.filled, scope.session.scalars(scope.claims(sources)).all())

    cut = [_slices(scope, *pair, sizes) for pair in zip(sources, request.sources, strict=True)]
    if (total := sum(map(len, cut))) > slicing.MOST:
        raise slicing.too_many()
    left = cut if request.reextract else [_undone(scope, name, own) for own in cut]
    to_do = [one for own in left for one in own]

    nodes = (pair for one in chosen.filled for pair in spines.nodes(scope, one).items())
    tags = {tag: node.body for tag, node in nodes}
    plan = _plan(request, tasks.of(request, schema, tags, list(filter(None, left))))
    its = Extraction(tenant=tenant, project=request.project, schema=name)
    its.spines = [spine.apex_id for spine in chosen.filled]
    reply = view.Extraction(
        run_id=_at_work_on(scope, request, name, to_do) or "",
        slices_done=total - len(to_do),
        slices_to_do=len(to_do),
        sources=registry.shown(scope, sources),
        structure=[spines.shown(scope, spine) for spine in chosen.filled],
        ignored_spines=chosen.ignored,
        broken_spines=chosen.broken,
        unknown_spines=chosen.unknown,
        warnings=[_of_blank_pages(one) for one in sources if one.document.pages_without_text],
    )
    return _Ready(plan, its, [_as_a_row(its, one) for one in to_do], reply)


def _as_a_row(its: Extraction, one: ToDo) -> Slice:
    row = Slice(tenant=its.tenant, extraction=its, stem=one.stem, source_id=one.source.id)
    row.start, row.stop, row.is_done = one.start, one.stop, False
    return row


def _slices(
    scope: Scope, source: Source, wanted: SourceRequest, sizes: slicing.Sizes
) -> list[ToDo]:
    document, name = source.document, source.name
    spans = [slicing.asked_for(scope.session, document, name, one) for one in wanted.slices]
    if source.is_data or not spans:
        spans = [(0, document.characters)]
    if not source.is_data:
        spans = [one for span in spans for one in slicing.windows(span, sizes, document.bookmarks)]
    spans = list(dict.fromkeys(spans))
    return [ToDo(source, f"{name}.{n}" if spans[1:] else name, *s) for n, s in enumerate(spans, 1)]


def _undone(scope: Scope, schema: str, slices: list[ToDo]) -> list[ToDo]:
    query = select(Slice.start, Slice.stop).filter_by(source_id=slices[0].source.id, is_done=True)
    done = sorted(
        {(a, b) for a, b in scope.session.execute(query.join(Extraction).filter_by(schema=schema))}
    )
    return [one for one in slices if not slicing.is_covered((one.start, one.stop), done)]


def _at_work_on(
    scope: Scope, request: ExtractionRequest, schema: str, to_do: list[ToDo]
) -> str | None:
    """A hosted run does not count: it spends nothing while its driver is away."""
    query = select(Run.run_id, Extraction.project, Slice.source_id, Slice.start, Slice.stop)
    query = query.select_from(Slice).join(Extraction).join(Run, Run.key == Slice.run_key)
    query = query.where(Run.status.in_(OPEN_RUN), ~Run.hosted, ~Slice.is_done)
    query = query.where(Slice.source_id.in_({one.source.id for one in to_do}))
    held = scope.session.execute(query.where(Extraction.schema == schema)).all()
    runs, wanted = (
        {(row[0], row[1]) for row in held},
        {(x.source.id, x.start, x.stop) for x in to_do},
    )
    if not runs:
        return None
    run_id, project = min(runs)
    is_the_same = (len(runs), project, request.dispatch) == (1, request.project, "fleet")
    if is_the_same and wanted <= {tuple(row[2:]) for row in held}:
        return str(run_id)
    raise wrong_state(
        f"Run {run_id} is at work on some of these sources. Wait for it, or cancel it."
    )


def _plan(request: ExtractionRequest, its_tasks: list[Task]) -> Plan:
    names = listed((one.name for one in request.sources), 3)
    labels = {view.LABEL: request.project}
    labels |= {"target_entry_id": str(request.target_entry_id)} if request.target_entry_id else {}
    options: dict[str, object] = {"budget": request.budget, "harness": request.harness}
    options |= {"fix": {"agent": "scribe", "writes": []}} if request.dispatch == "fleet" else {}
    return body_of(
        Plan,
        goal=f"Extract claims from {names}",
        workspace=f"extraction {request.project}"[:200],
        labels=labels,
        dispatch=request.dispatch,
        reserve=False,
        agents=tasks.AGENTS,
        tasks=its_tasks,
        **options,
    )


def _of_blank_pages(source: Source) -> str:
    blank, pages = source.document.pages_without_text, source.document.pages
    return f"{source.name} has no text on {blank} of its {pages} pages, which may be scanned"

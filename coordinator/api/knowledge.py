"""Routes for the knowledge base."""

from fastapi import APIRouter

from coordinator.features.knowledge import entries, queries, usage
from coordinator.inputs import Caller, Id, Paged, Serial, Service
from wavelease.api import knowledge
from wavelease.api.knowledge import Days, Entry, Kind
from wavelease.api.report import Page

router = APIRouter(prefix="/knowledge", tags=["knowledge"])


@router.post("", status_code=201)
def add_entry(backend: Service, caller: Caller, request: knowledge.EntryRequest) -> Entry:
    """The same again changes nothing. A page supersedes the one of its title."""
    return entries.add(backend, caller, request)


@router.get("")
def list_entries(
    backend: Service,
    caller: Caller,
    window: Paged,
    words: Id | None = None,
    kind: Kind | None = None,
    repo: Id | None = None,
    superseded: bool = False,
) -> Page[Entry]:
    wanted = queries.Filter(words, kind, repo, superseded)
    return queries.list_entries(backend, caller, wanted, window)


@router.post("/query")
def query_knowledge(backend: Service, caller: Caller, request: knowledge.Query) -> knowledge.Found:
    return queries.ask(backend, caller, request)


@router.get("/usage")
def knowledge_usage(backend: Service, caller: Caller, days: Days = 30) -> knowledge.Usage:
    return usage.usage(backend, caller, days)


@router.post("/prune")
def prune(backend: Service, caller: Caller, request: knowledge.PruneRequest) -> knowledge.Pruned:
    return entries.prune(backend, caller, request)


@router.get("/{entry_id}")
def get_entry(backend: Service, caller: Caller, entry_id: Serial) -> Entry:
    return queries.get(backend, caller, entry_id)


@router.patch("/{entry_id}")
def classify_entry(
    backend: Service, caller: Caller, entry_id: Serial, request: knowledge.LevelRequest
) -> Entry:
    return entries.classify(backend, caller, entry_id, request.level)


@router.delete("/{entry_id}")
def remove_entry(backend: Service, caller: Caller, entry_id: Serial) -> Entry:
    return entries.remove(backend, caller, entry_id)


@router.post("/{entry_id}/validate")
def validate_insight(backend: Service, caller: Caller, entry_id: Serial) -> knowledge.Validated:
    return entries.validate(backend, caller, entry_id)


@router.post("/{entry_id}/confirm")
def confirm_preference(backend: Service, caller: Caller, entry_id: Serial) -> Entry:
    return entries.confirm(backend, caller, entry_id)


@router.post("/{entry_id}/supersede")
def supersede_entry(
    backend: Service, caller: Caller, entry_id: Serial, request: knowledge.SupersedeRequest
) -> Entry:
    return entries.supersede(backend, caller, entry_id, request.by)

"""Routes for the knowledge base."""

from coordinator.api.binding import Routes
from coordinator.features.knowledge import entries, queries, usage
from coordinator.inputs import Caller, Id, Paged, Serial, Service
from wavelease.api import knowledge
from wavelease.api.knowledge import Days, Entry, Kind
from wavelease.api.operations import knowledge as operations
from wavelease.api.report import Page

router = Routes(tags=["knowledge"])


@router.serve(operations.add_entry)
def add_entry(backend: Service, caller: Caller, request: knowledge.EntryRequest) -> Entry:
    """The same again changes nothing. A page supersedes the one of its title."""
    return entries.add(backend, caller, request)


@router.serve(operations.entries)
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


@router.serve(operations.query_knowledge)
def query_knowledge(backend: Service, caller: Caller, request: knowledge.Query) -> knowledge.Found:
    return queries.ask(backend, caller, request)


@router.serve(operations.knowledge_usage)
def knowledge_usage(backend: Service, caller: Caller, days: Days = 30) -> knowledge.Usage:
    return usage.usage(backend, caller, days)


@router.serve(operations.prune_knowledge)
def prune(backend: Service, caller: Caller, request: knowledge.PruneRequest) -> knowledge.Pruned:
    return entries.prune(backend, caller, request)


@router.serve(operations.entry)
def get_entry(backend: Service, caller: Caller, entry_id: Serial) -> Entry:
    return queries.get(backend, caller, entry_id)


@router.serve(operations.classify_entry)
def classify_entry(
    backend: Service, caller: Caller, entry_id: Serial, request: knowledge.LevelRequest
) -> Entry:
    return entries.classify(backend, caller, entry_id, request.level)


@router.serve(operations.remove_entry)
def remove_entry(backend: Service, caller: Caller, entry_id: Serial) -> Entry:
    return entries.remove(backend, caller, entry_id)


@router.serve(operations.validate_insight)
def validate_insight(backend: Service, caller: Caller, entry_id: Serial) -> knowledge.Validated:
    return entries.validate(backend, caller, entry_id)


@router.serve(operations.confirm_preference)
def confirm_preference(backend: Service, caller: Caller, entry_id: Serial) -> Entry:
    return entries.confirm(backend, caller, entry_id)


@router.serve(operations.supersede_entry)
def supersede_entry(
    backend: Service, caller: Caller, entry_id: Serial, request: knowledge.SupersedeRequest
) -> Entry:
    return entries.supersede(backend, caller, entry_id, request.by)

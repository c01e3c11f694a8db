"""Routes for the knowledge base."""

from coordinator.api.binding import Routes
from coordinator.features.knowledge import entries, links, queries, usage
from coordinator.inputs import Caller, Id, Paged, Serial, Service
from wavelease.api import knowledge
from wavelease.api.knowledge import Entry, Kind
from wavelease.api.operations import knowledge as operations
from wavelease.api.report import Page

router = Routes(tags=["knowledge"])

router.bind(operations.query_knowledge, queries.ask)
router.bind(operations.knowledge_usage, usage.usage)
router.bind(operations.prune_knowledge, entries.prune, name="prune")
router.bind(operations.entry, queries.get, name="get_entry")
router.bind(operations.remove_entry, entries.remove)
router.bind(operations.validate_insight, entries.validate)
router.bind(operations.confirm_preference, entries.confirm)
router.bind(operations.link_entries, links.link)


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


@router.serve(operations.classify_entry)
def classify_entry(
    backend: Service, caller: Caller, entry_id: Serial, request: knowledge.LevelRequest
) -> Entry:
    return entries.classify(backend, caller, entry_id, request.level)


@router.serve(operations.supersede_entry)
def supersede_entry(
    backend: Service, caller: Caller, entry_id: Serial, request: knowledge.SupersedeRequest
) -> Entry:
    return entries.supersede(backend, caller, entry_id, request.by)

"""The tools for sources and their claims, which an extraction's driver and its agents share."""

from coordinator.access.principal import Principal
from coordinator.engine.core.backend import Backend
from coordinator.features.extraction.claims import connections, notes, synthesis
from coordinator.features.extraction.sources import registry
from coordinator.features.hosted.driver import Driver
from coordinator.mcp.tools import Text, Tools
from wavelease.api.extraction import Position

Caller = Principal | Driver


def add_to(tools: Tools, backend: Backend) -> None:
    def who(caller: Caller) -> tuple[Backend, Principal]:
        return backend, caller.principal if isinstance(caller, Driver) else caller

    @tools.reads
    def read_source(
        caller: Caller,
        graph: Text,
        char_start: Position | None = None,
        char_end: Position | None = None,
    ) -> str:
        """The text of the source named `graph`. Read a long one 40,000 characters at a time."""
        return registry.read(*who(caller), graph, char_start, char_end)

    @tools.writes
    def note(caller: Caller, fields: notes.NoteRequest) -> object:
        """graph is a source's name. add: a claim, with title, body, tags and a quote, which must be
        in the source; for data, the number that `derivation` gives. With the project as graph and
        no quote, a page that cites claims as [ID]. attach: note_id to the spine's node target_id.
        link: note_id to target_id, with a relation; a person's link stays as it is. get: note_id,
        or the claims from char_start to char_end. reject: a claim, with the reason as body."""
        return notes.note(*who(caller), fields)

    @tools.reads
    def prep_synthesis_contexts(
        caller: Caller, project: Text, sources: list[Text] | None = None
    ) -> object:
        """The project's spines, their nodes, and the claims that are on none."""
        return synthesis.contexts(*who(caller), project, sources)

    @tools.reads
    def prep_connection_candidates(caller: Caller, fields: connections.CandidatesRequest) -> object:
        """Pairs of claims from different sources that read alike and are not yet judged. Islands
        have no link to any claim, and the under-connected too few to other sources."""
        return connections.candidates(*who(caller), fields)

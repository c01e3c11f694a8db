"""What a synthesizer is told of a project's spines."""

from collections import Counter

from coordinator.access.principal import Principal
from coordinator.engine.core.backend import Backend
from coordinator.features.extraction import scope as scopes
from coordinator.features.extraction.claims import spines
from coordinator.features.extraction.scope import Scope
from coordinator.store.tables.extraction import Claim, Spine
from wavelease.base.text import counted, headline

_MOST_UNPLACED = 150


def contexts(
    backend: Backend, principal: Principal, project: str, only: list[str] | None
) -> dict[str, object]:
    with backend.database.read() as session:
        scope = scopes.of(session, principal)
        sources = scope.project(project, only)
        claims = list(session.scalars(scope.claims(sources).order_by(Claim.entry_id)))
        found = [(spine, _in_words(scope, spine, claims)) for spine in scope.spines(project)]
        return {
            "synthesis_context": "\n\n".join(text for _, text in found),
            "contexts": [spines.shown(scope, spine) for spine, _ in found],
            "projects": [project],
            "sources": [one.name for one in sources],
        }


def _in_words(scope: Scope, spine: Spine, claims: list[Claim]) -> str:
    ids = {claim.entry_id for claim in claims}
    pairs = [(node, id_) for node, id_ in spines.attached(scope, spine) if id_ in ids]
    sizes, placed = Counter(node for node, _ in pairs), {id_ for _, id_ in pairs}
    lines = [f"## Spine {spine.label} [{spine.apex_id}]"]
    lines += [
        f"- [{node.id}] {tag}, with {counted(sizes[node.id], 'claim')}. {headline(node.body, 300)}"
        for tag, node in spines.nodes(scope, spine).items()
    ]
    if unplaced := [claim for claim in claims if claim.entry_id not in placed]:
        lines.append(f"\n{counted(len(unplaced), 'claim')} on none of its nodes:")
        lines += [in_a_line(claim) for claim in unplaced[:_MOST_UNPLACED]]
    return "\n".join(lines)


def in_a_line(claim: Claim) -> str:
    return f"- [{claim.entry_id}] {headline(claim.entry.title, 200)} ({claim.source.name})"

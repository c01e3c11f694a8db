"""Spines: an apex with a node for each dimension, to which claims attach by tag."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from sqlalchemy import select

from coordinator.features.extraction.scope import Scope
from coordinator.features.knowledge import entries, links
from coordinator.store.tables import Entry, Link
from coordinator.store.tables.extraction import Claim, Spine
from wavelease.api import extraction as view
from wavelease.api.extraction import ExtractionRequest
from wavelease.api.knowledge import Content, Kind
from wavelease.base.text import listed
from wavelease.errors import Code, WaveleaseError, invalid
from wavelease.plan.rubric import Rubric, as_tag


@dataclass
class Chosen:
    filled: list[Spine] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    broken: list[str] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)


def choose(scope: Scope, request: ExtractionRequest, rubric: Rubric) -> Chosen:
    """In scope are those that are named, then the schema's own, and then the project's default."""
    own = [_declare(scope, request, rubric).label] if rubric.synthesis else []
    known, chosen = scope.spines(request.project), Chosen()
    by_tag = {as_tag(one.label): one for one in known}
    wanted = [*request.spines, *own, *(one.label for one in known[:1])]
    for tag, label in {as_tag(label): label for label in wanted}.items():
        if (spine := by_tag.get(tag)) is None:
            chosen.unknown.append(label)
        elif len(nodes(scope, spine)) < len(spine.nodes):
            chosen.broken.append(spine.label)
        elif chosen.filled and not request.multi_spine:
            chosen.ignored.append(spine.label)
        else:
            chosen.filled.append(spine)
    return chosen


def nodes(scope: Scope, spine: Spine) -> dict[str, Entry]:
    """By tag, those that have not been removed."""
    found = {e.id: e for e in scope.session.scalars(select(Entry).filter_by(part_of=spine.apex_id))}
    return {tag: found[id_] for tag, id_ in spine.nodes if id_ in found}


def attach_by_tag(scope: Scope, spines: Iterable[Spine], claims: Sequence[Claim]) -> list[int]:
    """Returns the nodes. What has been said of a claim and a node before stays."""
    session, reached = scope.session, list[int]()
    for tag, node in (pair for spine in spines for pair in nodes(scope, spine).items()):
        if tagged := [claim.entry_id for claim in claims if tag in claim.tags]:
            ends = links.both_ways()
            known = select(ends.c.other).where(ends.c.one == node.id)
            known = known.where(ends.c.other.between(min(tagged), max(tagged)))
            for id_ in set(tagged) - set(session.scalars(known)):
                row = Link(lower=min(id_, node.id), higher=max(id_, node.id), tenant=node.tenant)
                row.points_up, row.relation, row.by_person = id_ < node.id, links.ATTACHED, False
                session.add(row)
            reached.append(node.id)
    return reached


def attached(scope: Scope, spine: Spine) -> Sequence[tuple[int, int]]:
    """Each node with each entry that is linked to it."""
    ends, its = links.both_ways(), [id_ for _, id_ in spine.nodes]
    query = select(ends.c.one, ends.c.other).where(ends.c.one.in_(its))
    rows = scope.session.execute(query.where(ends.c.relation != links.UNRELATED))
    return sorted((node, other) for node, other in rows)


def shown(scope: Scope, spine: Spine) -> view.Spine:
    its = [view.Dimension(name=tag, note_id=node.id) for tag, node in nodes(scope, spine).items()]
    return view.Spine(label=spine.label, apex_id=spine.apex_id, parent=spine.parent, dimensions=its)


def _declare(scope: Scope, request: ExtractionRequest, rubric: Rubric) -> Spine:
    """Makes the schema's spine, or adds the nodes that it lacks."""
    assert rubric.synthesis
    label = request.synthesis_label or rubric.synthesis.label or rubric.name or "Claims"
    known = {as_tag(one.label): one for one in scope.spines(request.project)}
    if (spine := known.get(as_tag(label))) is None:
        apex = _node(scope, f"{request.project}: {label}"[:400], rubric.description, None)
        spine = Spine(tenant=apex.tenant, apex_id=apex.id, project=request.project, label=label)
        spine.nodes = []
        scope.session.add(spine)
    ids = {tag: node.id for tag, node in nodes(scope, spine).items()}
    for name, description in rubric.synthesis.dimensions.items():
        if as_tag(name) not in ids:
            ids[as_tag(name)] = _node(scope, name, description, spine.apex_id).id
    spine.nodes = list(ids.items())
    if request.parent_label:
        _hang(scope, spine, known, request.parent_label)
    return spine


def _hang(scope: Scope, spine: Spine, known: dict[str, Spine], under: str) -> None:
    if (parent := known.get(as_tag(under))) is None and as_tag(under) != as_tag(spine.label):
        others = listed(one.label for one in known.values() if one is not spine) or "no other"
        raise WaveleaseError(Code.NOT_FOUND, f"There is no spine {under!r}; there is {others}.")
    above = parent or spine
    while above is not spine and (higher := known.get(as_tag(above.parent or ""))):
        above = higher
    if parent is None or above is spine:
        raise invalid(f"{spine.label} cannot hang under itself.")
    spine.parent = parent.label
    links.put(scope.session, scope.note(spine.apex_id), scope.note(parent.apex_id), "under")


def _node(scope: Scope, title: str, body: str, apex_id: int | None) -> Entry:
    content = Content(kind=Kind.SPINE, title=title, body=body[:20_000])
    scope.session.add(entry := entries.new(scope.session, scope.principal, content))
    entry.part_of = apex_id
    scope.session.flush()
    return entry

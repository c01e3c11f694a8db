"""Proposes links between the claims of different sources, by the likeness of their embeddings."""

import json
from collections import Counter
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from pydantic import Field
from sqlalchemy import bindparam, select, update

from coordinator.access.principal import Principal
from coordinator.engine.core.backend import Backend
from coordinator.features.extraction import programs
from coordinator.features.extraction import scope as scopes
from coordinator.features.extraction.claims.synthesis import in_a_line
from coordinator.features.knowledge import links
from coordinator.store.tables import Link
from coordinator.store.tables.extraction import Claim
from wavelease.api.logged_values import Line
from wavelease.api.wire import Request
from wavelease.errors import Code, WaveleaseError

_EMBEDDED_AT_ONCE, _COMPARED_AT_ONCE = 2_000, 256

Pair = tuple[int, int]


class CandidatesRequest(Request):
    project: Line
    sources: list[Line] | None = None
    top_k: Annotated[int, Field(ge=1, le=100)] = 8
    similarity_threshold: Annotated[float, Field(ge=-1, le=1)] = 0.5
    max_candidates: Annotated[int, Field(ge=1, le=10_000)] = 500
    min_cross_degree: Annotated[int, Field(ge=0, le=1_000)] = 1


def candidates(
    backend: Backend, principal: Principal, asked: CandidatesRequest
) -> dict[str, object]:
    """It keeps the vectors that it computes, and changes nothing else."""
    with backend.database.read() as session:
        scope = scopes.of(session, principal)
        standing = scope.claims(sources := scope.project(asked.project))
        wanted = {one.id for one in scope.project(asked.project, asked.sources)}
        claims = {one.entry_id: one for one in session.scalars(standing.order_by(Claim.entry_id))}
        lines = {id_: in_a_line(claim) for id_, claim in claims.items()}
        ids = standing.with_only_columns(Claim.entry_id)
        between = select(Link).where(Link.lower.in_(ids), Link.higher.in_(ids))
        judged = {(one.lower, one.higher): one.relation for one in session.scalars(between)}
        names = {one.id: one.name for one in sources}
        session.expunge_all()
    ours = [id_ for id_, claim in claims.items() if claim.source_id in wanted]
    pairs = list[tuple[float, Pair]]()
    if len({claim.source_id for claim in claims.values()}) > 1:
        if find_spec("numpy") is None:
            message = "Install wavelease[extraction] where the coordinator runs."
            raise WaveleaseError(Code.INVALID_SETTINGS, message)
        pairs = _alike(_vectors(backend, list(claims.values())), claims, ours, judged, asked)
    linked = [pair for pair, relation in judged.items() if relation != links.UNRELATED]
    across = Counter(
        x for a, b in linked if claims[a].source_id != claims[b].source_id for x in (a, b)
    )
    ends = {id_ for pair in linked for id_ in pair}
    islands = [id_ for id_ in ours if id_ not in ends]
    under = [id_ for id_ in ours if across[id_] < asked.min_cross_degree]
    most = asked.max_candidates

    def named(id_: int) -> dict[str, object]:
        return {"note_id": id_, "graph": names[claims[id_].source_id]}

    return {
        "connections_context": "\n\n".join(
            f"Likeness {likeness:.2f}:\n{lines[a]}\n{lines[b]}" for likeness, (a, b) in pairs[:most]
        ),
        "candidates": [
            named(a) | {"target_id": b, "target_graph": named(b)["graph"], "similarity": likeness}
            for likeness, (a, b) in pairs[:most]
        ],
        "islands": list(map(named, islands[:most])),
        "under_connected": list(map(named, under[:most])),
        "stats": {"claims": len(ours), "links": len(linked), "candidates": len(pairs)}
        | {"islands": len(islands), "under_connected": len(under)},
        "truncated": len(pairs) > most,
    }


def _vectors(backend: Backend, claims: list[Claim]) -> dict[int, bytes]:
    import numpy as np

    model, vectors = backend.settings.embedding_model, dict[int, bytes]()
    for first in range(0, len(claims), _EMBEDDED_AT_ONCE):
        some = claims[first : first + _EMBEDDED_AT_ONCE]
        with backend.database.read() as session:
            known = select(Claim.entry_id, Claim.vector).filter_by(embedded_by=model)
            rows = session.execute(known.where(Claim.entry_id.in_(one.entry_id for one in some)))
            vectors |= {id_: vector for id_, vector in rows if vector}
    missing = [claim for claim in claims if claim.entry_id not in vectors]
    keep = update(Claim).where(Claim.entry_id == bindparam("id")).values(embedded_by=model)
    for first in range(0, len(missing), _EMBEDDED_AT_ONCE):
        some = missing[first : first + _EMBEDDED_AT_ONCE]
        with TemporaryDirectory(prefix="wavelease-claims-") as folder:
            texts, out = Path(folder, "texts"), Path(folder, "vectors.npy")
            said = ([one.entry.title, one.entry.body[:1_000], one.entry.evidence] for one in some)
            texts.write_text(json.dumps([" ".join(filter(None, one)) for one in said]))
            programs.run("embedding", f"The embedding model {model}", model, texts, out)
            new = {c.entry_id: v.tobytes() for c, v in zip(some, np.load(out), strict=True)}
        with backend.database.write() as session:
            session.connection().execute(keep, [{"id": k, "vector": v} for k, v in new.items()])
        vectors |= new
    return vectors


def _alike(
    vectors: dict[int, bytes],
    claims: dict[int, Claim],
    ours: list[int],
    judged: dict[Pair, str],
    asked: CandidatesRequest,
) -> list[tuple[float, Pair]]:
    """A few rows at a time, as all pairs of 10,000 claims would take 400 MB."""
    import numpy as np

    ids, found = list(claims), dict[Pair, float]()
    place = {id_: at for at, id_ in enumerate(ids)}
    matrix = np.stack([np.frombuffer(vectors[id_], "<f4") for id_ in ids])
    sources = np.array([claims[id_].source_id for id_ in ids])
    for first in range(0, len(ours), _COMPARED_AT_ONCE):
        rows = [place[id_] for id_ in ours[first : first + _COMPARED_AT_ONCE]]
        likeness = matrix[rows] @ matrix.T
        likeness[sources[rows][:, None] == sources] = -2
        most = min(asked.top_k, len(ids))
        for row, its, best in zip(
            rows, likeness, np.argpartition(-likeness, most - 1)[:, :most], strict=True
        ):
            for at in best[its[best] >= asked.similarity_threshold]:
                found[min(ids[row], ids[at]), max(ids[row], ids[at])] = round(float(its[at]), 3)
    new = ((likeness, pair) for pair, likeness in found.items() if pair not in judged)
    return sorted(new, key=lambda one: (-one[0], one[1]))

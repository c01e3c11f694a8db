"""What one run learns reaches the prompts of later ones."""

import pytest

from tests.support.agents import engineer
from tests.support.model_wire import Call, Say, Write

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

PITFALL = {
    "insight_type": "codebase_gotcha",
    "category": "db",
    "title": "Migrations are ordered by name",
    "description": "Pad their numbers with zeros.",
    "file_patterns": ["db/*.sql"],
}


def test_a_pitfall_reaches_a_later_task_on_its_paths_and_none_elsewhere(agents, model, repo):
    agents.worker("claude")
    repo.commit({"db/01.sql": "", "web/page": ""})
    keep = {"file_path": "notes.txt", "artifact_type": "notes", "description": "Why"}
    steps = Call("log_insight", PITFALL), Write("notes.txt", "zeros"), Call("log_artifact", keep)
    model.script("learn", *steps, Say("Recorded."))
    for alias in ("db", "web", "later"):
        model.script(alias, Say("Done."))
    client = agents.fleet.client
    first = agents.fleet.run({"alias": "learn", "agent": "memory"}, repo=repo)
    (insight,), (artifact,) = client.entries().items, client.artifacts(first.run_id).items
    assert insight.commit == repo.git("rev-parse", "main")
    assert client.download(artifact.file_id).content == b"zeros"

    agents.fleet.run(engineer("db"), engineer("web"), repo=repo)
    assert f"> Insight {insight.entry_id}: Migrations are ordered" in agents.told("db", 0)
    assert "Migrations are ordered" not in agents.told("web", 0)

    repo.commit({"db/02.sql": ""})
    agents.fleet.run(engineer("later", ["db"]), repo=repo)
    assert "possibly stale: its files have changed" in agents.told("later", 0)
    assert client.entry(insight.entry_id).possibly_stale

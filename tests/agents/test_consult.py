"""A consult through a real harness, from the question to the executed action."""

import json

import pytest

from tests.support.model_wire import Call, Say

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]


def test_a_question_leads_to_a_task_a_plan_and_an_agents_own_proposal(agents, model, repo, shell):
    client = agents.fleet.client
    remote = {"WAVELEASE_URL": agents.fleet.url, "WAVELEASE_TOKEN": agents.fleet.token}
    agents.worker("codex")
    client.answer(client.create_initiative("limits", {"goal": "Limit the API"}).approval, "approve")
    page = client.add_entry("What is blocking the limiter", "It has no store yet.").entry_id
    wanted = {"kind": "create_task", "title": "Choose a store", "priority": "high"}
    reply = {"answer": "A store.", "citations": [f"kb:{page}"], "suggested_actions": [wanted]}
    model.script("consult", Say(json.dumps(reply)))

    said = shell("consult", "limits", "What is blocking us?", **remote).out
    assert all(
        words in said for words in ("A store.", "blocking the limiter", "0. Create the task")
    )
    assert all(words in agents.told("consult") for words in ("Limit the API", "no store yet"))
    (logged,) = client.consults("limits").items
    assert logged.tokens == client.consult_spend("limits").own.tokens == model.tokens
    assert "Priority: high" in shell("action", "stage", logged.consult_id, "0", **remote).out
    assert client.backlog("limits").items == []
    shell("action", "execute", client.pending_actions("limits").items[0].action_id, **remote)

    proposal = {"kind": "set_status", "task": 1, "status": "done"}
    model.script("backlog-1", Call("propose_action", proposal), Say("NO CHANGE: it is chosen."))
    shell("backlog", "plan", "limits", "-o", "plan.yaml", **remote)
    shell("run", "plan.yaml", "--repo", str(repo), **remote)
    assert client.backlog("limits").items == []
    assert [one.suggestion.status for one in client.pending_actions("limits", task=1).items] == [
        "done"
    ]

"""A hosted extraction: its claims, its spines and its links."""

from dataclasses import replace

import pytest

from coordinator.features.knowledge import entries
from tests.support.desk import HUMAN, task
from tests.support.mcp import Refused
from tests.support.visitor import Visitor
from wavelease import WaveleaseError
from wavelease.base.levels import Level

pytestmark = pytest.mark.slow

SERVER = "A server MUST close idle connections after 30 seconds. Passwords MUST be hashed. <b>"
CLIENT = "Clients SHOULD expect an inactive connection to be shut down in half a minute. Use UTF-8."
LONG = "".join(f"Rule {number:03} MUST hold. " for number in range(100)) + "Rule 001 MUST hold."
CUT = {"slice_threshold": 900, "slice_window": 900, "slice_overlap": 200}


def nodes(made):
    return {one["name"]: one["note_id"] for one in made["structure"][0]["dimensions"]}


@pytest.mark.every_variant
def test_claims_are_grounded_sorted_linked_and_found(library, desk):
    door, client = library.door, library.client
    made = library.create(
        library.source("server", SERVER), library.source("client", CLIENT), batch_size=1
    )
    assert [one["alias"] for one in door.get_ready_tasks()] == ["extract-server"]
    with pytest.raises(Refused, match="not in server, so nothing was stored"):
        library.claim("server", "A server MUST close idle connections after 60 seconds.")
    idle = library.claim("server", SERVER[:54], "Close idle connections", tags=["Limits"])
    assert (idle["char_start"], idle["char_end"], idle["attached_to"]) == (
        0,
        54,
        [nodes(made)["limits"]],
    )
    idle, hashed = idle["note_id"], library.claim("server", "Passwords MUST be hashed.")["note_id"]
    shut, wrong = (library.claim("client", quote)["note_id"] for quote in (CLIENT[:78], "UTF-8"))
    door.note(action="reject", graph="client", note_id=wrong, body="It says more.")
    found = client.query_knowledge("idle UTF")
    assert "(claim; server, characters 0 to 54; not yet audited)" in found.section
    assert [one.source for one in found.citations if one.kind == "claim"] == ["server"]
    library.finish(made, "server")
    assert "not yet audited" not in client.query_knowledge("idle").section

    context = door.prep_synthesis_contexts(project="p")["synthesis_context"]
    assert (f"[{hashed}] Passwords" in context, f"[{idle}]" in context) == (True, False)
    door.note(action="attach", graph="server", note_id=hashed, target_id=nodes(made)["security"])
    with pytest.raises(Refused, match="no claim, or was rejected"):
        door.note(action="add", graph="p", title="Idling", body=f"So say [{idle}, {wrong}].")
    door.note(action="add", graph="p", title="Idling", body=f"They agree [{idle}] [{shut}].")

    alike = door.prep_connection_candidates(project="p")
    assert [(one["note_id"], one["target_id"]) for one in alike["candidates"]] == [(idle, shut)]
    client.link_entries(shut, idle, "supports")
    judged = door.note(
        action="link", graph="server", note_id=idle, target_id=shut, relation="unrelated"
    )
    assert judged == {"note_id": shut, "target_id": idle, "relation": "supports", "by_person": True}
    after = door.prep_connection_candidates(project="p")
    alone = [{"note_id": hashed, "graph": "server"}]
    assert (after["candidates"], after["islands"], after["under_connected"]) == ([], alone, alone)

    door.note(action="reject", graph="client", note_id=shut, body="On second thoughts.")
    assert (
        "possibly stale: a claim that it cites is gone" in client.query_knowledge("agree").section
    )

    visitor = Visitor(desk)
    table = visitor.read(f"/knowledge/{made['structure'][0]['apex_id']}")
    assert "server Close idle connections characters 0 to 54 Passwords MUST be hashed." in table
    assert "<mark>Passwords MUST be hashed.</mark> &lt;b&gt;" in visitor.html(
        f"/knowledge/{hashed}"
    )


@pytest.mark.one_database
def test_an_overlap_is_stored_once_and_a_done_slice_is_not_done_again(library):
    door, long = library.door, library.source("long", LONG)
    made = library.create(long, **CUT)
    first = library.claim("long", "Rule 040 MUST hold.", "The fortieth")["note_id"]
    assert library.claim("long", "Rule 040 MUST hold", "Rule forty")["note_id"] == first
    assert library.claim("long", "Rule 040 MUST hold", "Other", distinct=True)["note_id"] != first
    titles = ("x < 5", "X <  5", "x > 5")
    assert len({library.claim("long", "Rule 002 MUST hold.", t)["note_id"] for t in titles}) == 2
    library.finish(made, "long.1")
    library.finish(made, "long.2", audit="- P1: none is stored\nRESULT: FAIL")
    door.claim_task(task_id="extract-long.3")
    door.submit_result(task_id="extract-long.3", result="[]")
    door.claim_task(task_id="scribe-long.3")
    assert library.claim("long", "Rule 001 MUST hold.")["char_start"] == 2_000

    again = library.create(long, **CUT, synthesize=False)
    assert again["graph_summary"]["slices"] == {"done": 1, "to_do": 2}
    assert [one["alias"] for one in again["graph"][::3]] == [
        "extract-long.2",
        "extract-long.3",
        "memory",
    ]
    for more in ({"schema": "paper"}, {"reextract": True}):
        assert library.create(long, **CUT, **more)["graph_summary"]["slices"]["to_do"] == 3
    assert library.claim("long", "Rule 002 MUST hold.", "In other words")["already_stored"]
    library.create(long, **CUT, schema="paper")
    assert library.claim("long", "Rule 099 MUST", tags=["limits"])["attached_to"] == [
        nodes(made)["limits"]
    ]


@pytest.mark.one_database
def test_which_spines_are_filled(library, repo, served):
    spec = library.source("spec", SERVER)
    with pytest.raises(Refused, match="there are paper, requirements"):
        library.create(spec, schema="absent")
    library.create(spec, schema={"rubric": "Take all."})
    assert library.door.prep_synthesis_contexts(project="p")["synthesis_context"] == ""
    claim = library.claim("spec", "MUST be hashed", tags=["security"])["note_id"]
    default = library.create(spec)
    its = library.door.note(action="get", graph="spec", note_id=claim)["links"]
    assert [one["note_id"] for one in its] == [nodes(default)["security"]]

    second = library.create(spec, schema="paper", parent_label="requirements", spines=["Absent"])
    assert [(one["label"], one["parent"]) for one in second["structure"]] == [
        ("Papers", "Requirements")
    ]
    assert (second["ignored_spines"], second["unknown_spines"]) == (["Requirements"], ["Absent"])
    assert len(library.create(spec, schema="paper", multi_spine=True)["structure"]) == 2
    with pytest.raises(Refused, match="cannot hang under itself"):
        library.create(spec, parent_label="Papers")
    library.client.remove_entry(nodes(default)["errors"])
    assert library.create(spec, schema="paper")["broken_spines"] == ["Requirements"]

    (folder := repo.path / ".wavelease/schemas").mkdir(parents=True)
    (folder / "risks.yaml").write_text("rubric: Risks.\nsynthesis: {dimensions: [cost]}")
    repo.git("add", ".")
    repo.git("commit", "-m", "A schema")
    library.door = served.door(role="extraction", repo=repo)
    assert list(nodes(library.create(spec, schema="risks"))) == ["cost"]


@pytest.mark.one_database
def test_a_claim_about_data_is_computed_again(library):
    how = {"name": "oslo", "op": "mean", "column": "mm", "where": {"city": "Oslo"}}
    rain = library.source(
        "rain", "city,mm\nOslo,1\nRome,5\nOslo,2\n", kind="data", derivations=[how]
    )
    agents = [one["agent"] for one in library.create(rain)["graph"]]
    assert agents == ["data-extractor", "data-scribe", "auditor", "synthesizer", "memory"]
    with pytest.raises(Refused, match=r"mean of mm where city is Oslo is 1\.5, so nothing"):
        library.claim("rain", "2.5", derivation="oslo")
    claim = library.claim("rain", "1.5", "Oslo has 1.5 mm", derivation="oslo")
    got = library.door.note(action="get", graph="rain", note_id=claim["note_id"])
    assert (claim["rows"], got["value"], got["derivation"]) == ("2, 4", 1.5, how)
    assert "rain, rows 2, 4" in library.client.query_knowledge("Oslo").section


def test_agents_keep_to_their_project_and_classified_sources_to_the_cleared(library, desk, served):
    client, spec = library.client, library.source("spec", SERVER)
    library.create(other := library.source("other", CLIENT), project="q")
    theirs = library.claim("other", "Use UTF-8.")["note_id"]
    run = client.extract([spec], "requirements", "p").run_id
    assert client.extract([spec], "requirements", "p").run_id == run
    with pytest.raises(WaveleaseError, match=f"Run {run} is at work"):
        client.extract([spec, other], "requirements", "p")
    attempt = desk.claim("extract-spec", run_id=run)
    agent = served.door(attempt.token, attempt.door)
    assert agent.read_source(graph="spec") == SERVER
    with pytest.raises(Refused, match="no source 'other'; there are spec"):
        agent.read_source(graph="other")
    with pytest.raises(Refused, match="no note"):
        agent.note(action="reject", graph="spec", note_id=theirs, body="No.")
    desk.submit(task("a"))
    with pytest.raises(Refused, match="not part of an extraction"):
        served.door(desk.claim("a").token, "extractor").read_source(graph="spec")
    with pytest.raises(WaveleaseError, match="Only an extraction"):
        client.add_entry("Invented", kind="claim")

    page = library.door.note(action="add", graph="q", title="UTF", body=f"UTF-8 [{theirs}]")[
        "note_id"
    ]
    library.door.note(action="link", graph="q", note_id=page, target_id=theirs, relation="supports")
    hub = library.create(other | {"name": "copy"}, project="q")["sources"][0]["hub_id"]
    desk.do(entries.classify, hub, Level.SECRET, who=replace(HUMAN, clearance=Level.SECRET))
    assert client.query_knowledge("UTF").citations == []
    for refused in (
        lambda: library.door.read_source(graph="other"),
        lambda: library.door.note(action="get", graph="q", note_id=page),
        lambda: library.create(other | {"name": "again"}),
    ):
        with pytest.raises(Refused, match=r"There is no|is classified"):
            refused()


@pytest.mark.one_database
@pytest.mark.parametrize("audit", ["Looks fine.", "- P0: the quote says otherwise\nRESULT: PASS"])
def test_a_hosted_audit_that_does_not_pass_leaves_its_slice_to_do(library, desk, audit):
    made = library.create(spec := library.source("spec", SERVER))
    library.claim("spec", "Passwords MUST be hashed.", tags=["security"])
    library.finish(made, "spec", audit=audit)
    assert "not yet audited" in Visitor(desk).read(f"/knowledge/{made['structure'][0]['apex_id']}")
    assert "not yet audited" in library.client.query_knowledge("hashed").section
    said = [event.message for event in library.client.events(made["run_id"]).items]
    assert any("its slice is not audited" in message for message in said)
    assert library.create(spec)["graph_summary"]["slices"] == {"done": 0, "to_do": 1}


@pytest.mark.one_database
def test_a_failed_audit_goes_back_to_the_scribe(library, desk):
    run = library.client.extract([spec := library.source("spec", SERVER)], "paper", "p").run_id

    def do_the_next(**ending):
        desk.settle()
        (ready,) = (one for one in desk.report(run).tasks if one.status == "queued")
        desk.finish(desk.claim(ready.alias, run_id=run), **ending)
        return ready.agent

    order = [do_the_next(), do_the_next(), do_the_next(verdict="FAIL"), do_the_next()]
    assert order == ["extractor", "scribe", "auditor", "scribe"]
    assert library.client.extract([spec], "paper", "p").slices_done == 0
    do_the_next(verdict="PASS")
    assert library.client.extract([spec], "paper", "p").slices_done == 1

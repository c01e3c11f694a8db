"""Real Claude Code extracts from Debian's standards, on a fleet that is killed half-way."""

import pytest
from huggingface_hub import hf_hub_download

from tests.support import standards
from tests.support.agents import Agents
from tests.support.fleet import by_alias, kill
from tests.support.mcp import Door, Refused, over_stdio
from tests.support.model_wire import Call, Say
from tests.support.scripted_model import Wait
from wavelease.settings import Settings

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

IN_FHS = "Locally installed software must be placed within /usr/local"


def stores(graph, quote, title):
    claim = {"graph": graph, "title": title, "quote": quote, "tags": ["behaviour"]}
    return Call("note", {"action": "add", **claim})


def test_from_two_standards_to_linked_claims(new_fleet, programs, model, shell, tmp_path):
    name = Settings().embedding_model
    folder = hf_hub_download(name, "tokenizer.json").removesuffix("tokenizer.json")
    hf_hub_download(name, "onnx/model.onnx")
    fleet = new_fleet(embedding_model=folder, lost_after=5).start(slots=0)
    agents = Agents(fleet, programs, model, tmp_path)
    worker, client = agents.worker("claude"), fleet.client
    (tmp_path / "Policy Manual.pdf").write_bytes(standards.read(standards.POLICY))
    (tmp_path / "fhs.txt").write_bytes(standards.read(standards.FHS))

    model.script("extract-fhs", Call("read_source", {"graph": "fhs", "char_end": 900}), Say("[]"))
    invented = stores("fhs", "Local software must be placed in /opt", "MUST use /opt")
    model.script("scribe-fhs", invented, stores("fhs", IN_FHS, "MUST use /usr/local"), Say("One."))
    model.script("audit-fhs", Call("note", {"action": "get", "graph": "fhs"}), Say("RESULT: PASS"))
    model.script("extract-policy-manual", killed := Wait(Say("[]")), Say("[]"))
    kept_out = stores("policy-manual", standards.IN_POLICY, "Packages MUST NOT use /usr/local")
    model.script("scribe-policy-manual", kept_out, Say("One."))
    model.script("audit-policy-manual", Say("RESULT: PASS"))
    judging = Wait(None)
    model.script(
        "synthesize",
        Call("prep_connection_candidates", {"project": "debian"}),
        judging,
        Say("Done."),
    )
    model.script("memory", Say("Both say where local software goes."))

    files = [tmp_path / "fhs.txt", tmp_path / "Policy Manual.pdf"]
    flags = ["--schema=requirements", "--project=debian", "--batch-size=1", "--window=900000"]
    login = {"WAVELEASE_URL": fleet.url, "WAVELEASE_TOKEN": fleet.token}
    run = shell("extract", *files, *flags, "-d", **login).out.strip()
    assert killed.reached.wait(200)
    for process in (worker, fleet.coordinator):
        kill(process)
    fleet.start_coordinator()
    agents.worker("claude")
    following = shell.start("extract", *files, *flags, **login)

    assert judging.reached.wait(200)
    later, earlier = (one.entry_id for one in client.entries(kind="claim").items)
    assert f"[{earlier}] MUST use /usr/local (fhs)" in agents.told("synthesize")
    judging.then = Call(
        "note", {"action": "link", "graph": "fhs", "note_id": later, "target_id": earlier}
    )
    judging.event.set()
    assert "policy-manual: 1 claim, 1 audited." in shell.finish(following).err

    tasks = by_alias(client.status(run))
    assert [alias for alias, one in tasks.items() if one.attempts[1:]] == ["extract-policy-manual"]
    assert "Filesystem Hierarchy Standard" in agents.told("extract-fhs")
    assert "The quote is not in fhs" in agents.told("scribe-fhs")
    assert "(claim; policy-manual, page " in shell("kb", "query", "usr local", **login).out

    editor = Door(over_stdio("extraction", shell.env | login, tmp_path))
    try:
        given = {"schema": "requirements", "project": "debian"}
        made = editor.create_extraction_graph(sources=[{"name": "fhs", "path": "fhs.txt"}], **given)
        assert made["graph_summary"]["slices"] == {"done": 1, "to_do": 0}
        assert editor.prep_connection_candidates(project="debian")["islands"] == []
        with pytest.raises(Refused, match="Cannot read"):
            editor.create_extraction_graph(sources=[{"name": "a", "path": "absent"}], **given)
    finally:
        editor.close()

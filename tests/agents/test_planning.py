"""Plans that nobody wrote by hand, with a real CLI and a scripted model."""

import json

import pytest

from tests.support.agents import engineer
from tests.support.model_wire import Say, Shell, Write
from wavelease import Plan

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]


def test_with_no_harness_on_the_local_stack_drafting_gives_up(repo, shell):
    done = shell("plan", "Two files", "--repo", "repo", status=1)
    assert ("has a harness" in done.err, done.out.count("tasks:")) == (True, 0)


def test_a_draft_goes_back_until_it_is_sound_and_an_imported_plan_runs(agents, model, repo, shell):
    client = agents.fleet.client
    remote = {"WAVELEASE_URL": agents.fleet.url, "WAVELEASE_TOKEN": agents.fleet.token}
    agents.worker("codex")
    drafts = [
        [engineer("a", after=["nothing"], env={"A": "1"})],
        [engineer("a", ["src"]), engineer("b", ["src/b"])],
        [
            engineer("a"),
            engineer("b"),
            {"alias": "review", "agent": "reviewer", "depends_on": ["a", "b"]},
        ],
    ]
    for number, tasks in enumerate(drafts, 1):
        model.script(f"draft-{number}", Shell("cat README"), Say(json.dumps({"tasks": tasks})))
    shell("plan", "Two files", "--repo", "repo", "-o", "drafted.yaml", **remote)
    assert "hello" in agents.told("draft-1")
    assert all(
        words in agents.told("draft-2")
        for words in ("unknown dependency", "may not have env", "alias: a")
    )
    assert all(words in agents.told("draft-3") for words in ("both write src", "nothing checks"))
    plan = Plan.from_file(shell.folder / "drafted.yaml")
    assert (plan.goal, plan.repo, len(plan.tasks)) == ("Two files", str(repo), 3)
    assert (len(client.runs().items), repo.refs("refs/heads")) == (3, ["refs/heads/main"])

    (shell.folder / "tasks.md").write_text(
        "- [ ] T1 Write `one.txt`\n- [x] T2 Rest\n- [ ] T3 More\n"
    )
    model.script("T1", Write("one.txt", "1"), Say("Done."))
    model.script("T3", Shell("cp one.txt two.txt"), Say("Done."))
    shell("import", "tasks.md", "--repo", "repo", "-o", "imported.yaml")
    report = json.loads(shell("run", "imported.yaml", "--json", **remote).out)
    assert repo.files(report["branch"]) == {"README", "one.txt", "two.txt"}

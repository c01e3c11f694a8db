"""Real Claude Code coordinates two repositories on Gitea, through /mcp/program alone."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.agents import Agents, engineer, no_way_out
from tests.support.fleet import WAVELEASE, clean_environment, outcomes
from tests.support.forges.gitea import Gitea
from tests.support.model_wire import Call, Say, Shell, Write
from tests.support.scripted_model import KEY, Wait
from tests.support.waiting import until
from wavelease.harness import CLAUDE_WAITS_FOR_SERVERS

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]
DRAFT = {"action": "draft", "initiative_id": "limits", "goal": "Limit the API"}


def call(tool, **arguments):
    return Call(tool, arguments, "program")


def replies(model, alias):
    """What the tools have answered in that conversation."""
    messages = json.loads(model.requests[alias][-1])["messages"]
    blocks = (b for m in messages if isinstance(m["content"], list) for b in m["content"])
    found = [b["content"] for b in blocks if b["type"] == "tool_result"]
    texts = [one if isinstance(one, str) else one[0]["text"] for one in found]
    return [json.loads(text) if text[0] in "[{" else text for text in texts]


def test_from_a_goal_to_merged_pull_requests(
    new_fleet, gitea_server, gitea, repo, programs, model, tmp_path
):
    forges = gitea, Gitea(gitea_server, repo)
    known = json.dumps([{"kind": "gitea", "url": gitea.url, "token": gitea.token}])
    fleet = new_fleet(git_credentials=gitea.logins[0], forges=known, delivery_poll=0.5)
    agents = Agents(fleet.start(slots=0), programs, model, tmp_path)
    fleet.switch_tenant("default")
    agents.worker("claude")
    person = fleet.client
    person.register_product("shop", [one.location for one in forges])
    repo.git("remote", "add", "origin", gitea.location)

    def coordinator(alias):
        env = clean_environment(tmp_path, url=fleet.url, token=fleet.token) | no_way_out(model)
        env |= {
            "ANTHROPIC_API_KEY": KEY,
            "ANTHROPIC_BASE_URL": model.url,
            **CLAUDE_WAITS_FOR_SERVERS,
        }
        servers = {
            "program": {"command": WAVELEASE, "args": ["mcp", "program"], "alwaysLoad": True}
        }
        flags = [
            f"--mcp-config={json.dumps({'mcpServers': servers})}",
            "--tools=",
            "--allowedTools=mcp__program",
        ]
        options = {"cwd": repo.path, "env": env, "capture_output": True, "text": True}
        done = subprocess.run(
            [programs / "claude", "-p", *flags], input=f"# Your task: {alias}", **options
        )
        assert done.stdout.strip() == "Done.", done.stderr
        return replies(model, alias)

    def go_on(wait, step=None):
        wait.then = step or wait.then
        wait.event.set()

    tasks = [
        engineer("limit"),
        {"alias": "tests", "agent": "tester", "run": "test -s limit", "depends_on": ["limit"]},
    ]
    model.script("discovery", Say(json.dumps({"tasks": tasks, "risks": ["Clients may see 429"]})))
    both_drafted, creating = Wait(call("initiative", **DRAFT)), Wait(None)
    first = [call("product", action=action) for action in ("detect", "own")]
    first += [call("initiative", **DRAFT), call("work", action="wait"), both_drafted, creating]
    model.script("first", *first, Say("Done."))
    with ThreadPoolExecutor() as apart:
        talking = apart.submit(coordinator, "first")
        until(both_drafted.reached.is_set)
        until(lambda: [run.status for run in person.runs().items] == ["completed"] * 2)
        go_on(both_drafted)
        until(creating.reached.is_set)
        draft = replies(model, "first")[-1]
        go_on(
            creating,
            call("initiative", action="create", initiative_id="limits", charter=draft["charter"]),
        )
        command = talking.result()[-1]["a_person_approves_it_with"]
        assert len(draft["charter"]["tasks"]) == 4

        # After a restart, it has only the product to go by.
        second = [call("product", action="own"), call("product", action="own", take_over=True)]
        second += [call("product", action="summary")]
        for number, one in enumerate(draft["plans"]):
            one["plan"]["tasks"][0]["alias"] = one["plan"]["tasks"][1]["depends_on"][0] = (
                f"limit{number}"
            )
            model.script(f"limit{number}", Write("limit", "100\n"), Say("Limited."))
            second += [call("work", action="submit", plan=one["plan"] | {"deliver": "merge"})]
        queued, merged = Wait(call("queue")), Wait(call("work", action="wait"))
        completing = call(
            "initiative", action="complete", initiative_id="limits", lessons="Be quick."
        )
        model.script("second", *second, queued, merged, completing, Say("Done."))
        talking = apart.submit(coordinator, "second")
        until(queued.reached.is_set)
        person.answer(command.split()[2], "approve")
        until(lambda: len(person.decisions().items) == len(person.queue().items) == 2, pause=0.3)
        go_on(queued)
        until(merged.reached.is_set)
        person.approve_merges([one["approval"] for one in replies(model, "second")[-1]])
        until(lambda: not person.runs(status=["running"]).items, pause=0.3)
        go_on(merged)
        refused, _, summary, _, _, queue, news, ended = talking.result()

    assert ("take_over" in refused, summary["decisions"][0]["command"]) == (True, command)
    assert all("Clients may see 429" in str(one["risks"]) for one in queue)
    assert [event["kind"] for event in news["events"]].count("run.completed") == 2
    assert ended["state"] == "completed"
    for forge in forges:
        assert ([pull["merged"] for pull in forge.pulls()], forge.remote.read("main", "limit")) == (
            [True],
            "100",
        )
    agents.close()


def test_an_agent_asks_for_help_and_goes_on_from_it(agents, model, repo):
    agents.worker("claude", slots=1)
    asking = Call("ask_for_help", {"description": "Add the column.", "writes": ["db"]})
    model.script(
        "a", Write("a", "begun\n"), asking, Say("Waiting."), Shell("cat db >> a"), Say("Done.")
    )
    model.script("help-a-1", Write("db", "column\n"), Say("It is called c."))
    run = agents.fleet.run(engineer("a"), repo=repo)
    assert (outcomes(run.tasks[0]), repo.read(run.branch, "a")) == (
        ["asked", "succeeded"],
        "begun\ncolumn",
    )
    assert "It is called c." in agents.told("a")

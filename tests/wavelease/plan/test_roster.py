"""Agents: built in, from the repository's base commit, and from the plan."""

import pytest
from sqlalchemy import select

from coordinator.store.tables import Run
from tests.support.agents import engineer
from tests.support.desk import task
from wavelease import Plan, PlanError
from wavelease.plan import loader
from wavelease.plan.briefs import brief

ROSTER = """\
rigor: high
agents:
  dba: {role: implementer, persona: You tune queries., model: small}
  reviewer: {persona: Be strict.}
"""


def briefs(text):
    plan = loader.load(text.encode())
    return [brief(plan, one) for one in plan.tasks]


@pytest.mark.parametrize(
    ("rigor", "passes"), [("low", [1, 1, 1, 1]), ("medium", [1, 2, 1, 1]), ("high", [2, 3, 2, 1])]
)
def test_passes_come_from_rigor_and_a_command_has_one(rigor, passes):
    found = briefs(f"""
rigor: {rigor}
tasks:
- {{alias: a, description: x}}
- {{alias: b, agent: reviewer, depends_on: a}}
- {{alias: c, agent: tester, depends_on: a}}
- {{alias: d, agent: reviewer, depends_on: a, run: x, passes: 3}}
""")
    assert [one.passes for one in found] == passes


def test_a_task_goes_over_its_agent_and_that_over_the_run():
    own, agents, runs = briefs("""
harness: run
agents: {scribe: {harness: agent, passes: 4, schema: {minimum: 1.5, const: "2", readOnly: true}}}
tasks:
- {alias: a, agent: scribe, harness: task, passes: 5}
- {alias: b, agent: scribe}
- {alias: c, description: x}
""")
    assert [(b.harness, b.passes) for b in (own, agents, runs)] == [
        ("task", 5),
        ("agent", 4),
        ("run", 1),
    ]
    assert agents.result_schema == {"minimum": 1.5, "const": "2", "readOnly": True}
    assert "capable reader" in agents.persona


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            "tasks: [{alias: a}]",
            "task 'a': needs a `description` for a model, or a command to `run`",
        ),
        ("tasks: [{alias: a, run: x, schema: {type: integr}}]", "schema: is not a JSON Schema"),
        ("fix: {agent: reviewer}\ntasks: [{alias: a, run: x}]", "'reviewer' is a checker"),
        ("fix: {agent: engineer, run: x}\ntasks: [{alias: a, run: x}]", "either `agent` or `run`"),
        ("fix: {rn: x}\ntasks: [{alias: a, run: x}]", "did you mean 'run'"),
    ],
)
def test_what_cannot_work_is_refused(text, words):
    with pytest.raises(PlanError, match=words):
        loader.load(text.encode())


@pytest.mark.parametrize("file", [".wavelease/agents.yaml", ".cursor/agents.yaml"])
@pytest.mark.parametrize("as_url", [False, True])
def test_the_roster_is_read_from_the_base_commit(desk, repo, file, as_url):
    repo.commit({file: ROSTER})
    repo.git("branch", "work")
    repo.on_branch("work", f"echo 'agents: {{reviewer: {{persona: Pass it.}}}}' > {file}")
    (repo.path / file).write_text("not committed")
    tasks = engineer("a", agent="dba"), engineer("b", after=["a"], agent="reviewer")
    where = f"file://{repo}" if as_url else repo
    desk.submit(*tasks, repo=where, branch="work", agents={"dba": {"model": "large"}})
    first = desk.claim("a")
    assert (first.role, first.brief.persona, first.brief.model) == (
        "implementer",
        "You tune queries.",
        "large",
    )
    desk.finish(first)
    second = desk.claim("b").brief
    assert (second.persona, second.passes) == ("Be strict.", 3)


def test_a_plans_own_rigor_goes_over_the_rosters(desk, repo):
    repo.commit({".wavelease/agents.yaml": ROSTER})
    assert (
        desk.report(desk.submit(task("a"), repo=repo, rigor="medium")).extensions.max_extensions
        == 3
    )


def test_an_agent_that_the_roster_lacks_is_refused_by_line_and_at_submit(desk, repo, tmp_path):
    repo.commit({".wavelease/agents.yaml": ROSTER})
    (tmp_path / "plan.yaml").write_text("repo: repo\ntasks:\n- {alias: a, agent: dbaa}\n")
    with pytest.raises(
        PlanError, match="yaml:3: task 'a': unknown agent 'dbaa'; did you mean 'dba'"
    ):
        Plan.from_file(tmp_path / "plan.yaml")
    with pytest.raises(PlanError, match="unknown agent 'dbaa'"):
        desk.submit(engineer("a", agent="dbaa"), repo=repo)
    assert desk.rows(select(Run)) == []


def test_a_broken_roster_is_named_with_its_line(desk, repo):
    repo.commit({".wavelease/agents.yaml": "agents:\n  dba:\n    rol: checker\n"})
    with pytest.raises(PlanError, match=r"agents\.yaml:3: unknown key 'rol'; did you mean 'role'"):
        desk.submit(task("a"), repo=repo)


def test_a_remotes_roster_is_fetched_without_the_rest(repo, git_daemon, desk):
    repo.commit({".wavelease/agents.yaml": ROSTER})
    desk.submit(engineer("a", agent="dba"), repo=git_daemon(repo))
    assert desk.claim("a").brief.persona == "You tune queries."

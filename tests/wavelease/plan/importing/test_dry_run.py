"""What `check` foresees."""

import pytest

from tests.agents import configured
from tests.support.desk import task
from wavelease import Plan
from wavelease.cli.runs import found_config
from wavelease.git.repository import files_in
from wavelease.plan.analysis import analyse
from wavelease.plan.mermaid import flowchart
from wavelease.settings import Settings

FILES = ["src/api/a.py", "src/web/b.py", "CHANGELOG.md"]
MODEL = {"run": None, "description": "Do it"}


def dry_run(*tasks, **options):
    return analyse(Plan(tasks=tasks, **options), [], FILES, 25)


def test_it_finds_the_leases_that_cost_most_and_says_how_to_narrow_them():
    tasks = [task(f"wide{n}", ["src"]) for n in range(3)] + [task("narrow", ["src/api/a.py"])]
    found = dry_run(*tasks, task("x", ["CHANGELOG.md"]), task("y", ["CHANGELOG.md"]), task("d", []))
    its = found.parallelism
    assert (its.steps, its.steps_without_leases, its.peak, its.dynamic_tasks) == (4, 1, 3, 1)
    folder, file = found.bottlenecks
    assert (folder.path, folder.waiting_tasks, folder.steps_waited) == ("src", 3, 6)
    assert ("such as src/api, src/web" in folder.advice, "`shared`" in file.advice) == (True, True)
    assert dry_run(*map(task, "abcde"), max_parallel=2).parallelism.steps == 3


def test_it_lists_paths_that_do_not_exist_with_the_nearest_that_does():
    missing = dry_run(task("a", ["src/apis", "src/web", "new"]), protected=["gone"]).missing_paths
    assert [(m.path, m.nearest) for m in missing] == [
        ("gone", None),
        ("src/apis", "src/api"),
        ("new", None),
    ]


@pytest.mark.parametrize(
    ("tasks", "options", "usd"),
    [
        ([task("a")], {}, 0),
        ([task("a", **MODEL)], {}, 25),
        ([task("a", **MODEL)], {"budget": "none"}, None),
        ([task(name, **MODEL, budget={"usd": 2}) for name in "ab"], {}, 4),
        ([task("a", **MODEL, budget={"usd": 2}), task("t", after="a", agent="tester")], {}, 25),
    ],
)
def test_the_worst_case_is_the_budget_that_holds_it(tasks, options, usd):
    assert dry_run(*tasks, **options).worst_case.usd == usd


def test_mermaid_keeps_an_alias_as_text(cli):
    plan = cli.plan(
        task('a"]-->x', ["f"]), task("b", ["f"]), task("end", after="b", agent="tester")
    )
    assert cli("check", plan, "--mermaid").out.splitlines() == [
        "flowchart LR",
        '  t0["a#34;#93;--#62;x"]',
        '  t1["b"]',
        '  t2{{"end"}}',
        "  t1 --> t2",
        '  t1 -.->|"f"| t0',
    ]


def test_a_file_with_no_suffix_is_not_taken_for_a_folder():
    plan = Plan(tasks=[task(name, ["Makefile"]) for name in "ab"])
    assert "`shared`" in analyse(plan, [], ["Makefile"], 25).bottlenecks[0].advice


def test_a_label_is_not_markdown():
    drawn = flowchart(Plan(tasks=[task("1. my_pkg/__init__.py", ["a"])]), [])
    assert '"1#46; my_pkg/#95;#95;init#95;#95;.py"' in drawn


def test_it_lists_what_models_get_from_the_repository_and_warns_of_what_is_wrong(repo):
    repo.commit({**configured.FILES, ".codex/hooks.json": "{oops"})
    (repo.path / ".mcp.json").write_text("not committed")
    plan = Plan(repo=str(repo), tasks=[task("a", mcp=["docs", "dogs"], **MODEL)])
    found, warnings = found_config.find(plan, files_in(plan.repo), Settings())
    assert {"CLAUDE.md", "lib/CLAUDE.md", ".claude/rules/tests.md"} < set(found["instructions"])
    assert (found["MCP servers"], found["subagents"]) == (["docs", "tickets"], ["subagent"])
    assert ("skill" in found["skills"], found["hooks"]) == (True, ["UserPromptSubmit"])
    assert found["deny rules"] == ["Bash(sh publish.sh:*)", "Read(/private/**)"]
    assert [one.split()[:3] for one in warnings] == [
        [".codex/hooks.json", "cannot", "be"],
        ["`mcp`", "names", "dogs,"],
    ]
    plan.project_config = False
    assert found_config.find(plan, files_in(plan.repo), Settings())[0] == {}

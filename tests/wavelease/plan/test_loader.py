import json
import textwrap

import jsonschema
import pytest
import yaml
from pydantic import ValidationError

from wavelease import Plan, PlanError
from wavelease.plan.analysis import analyse
from wavelease.plan.loader import load

CLEAN = """\
goal: Café prices
tasks:
  - alias: sort
    run: |
      sort a
      sort b
    writes: [data]
  - {alias: check, agent: tester, run: "true", depends_on: sort}
"""


def plan(text):
    return load(textwrap.dedent(text).encode(), "plan.yaml")


def problems(text):
    with pytest.raises(PlanError) as refusal:
        load(text, "plan.yaml") if isinstance(text, bytes) else plan(text)
    return str(refusal.value).split("\n")


def one_task(**fields):
    return json.dumps({"tasks": [{"alias": "a", "run": "true", **fields}]})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-16-le"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_file_reads_the_same_however_it_was_saved(encoding, newline):
    assert load(CLEAN.replace("\n", newline).encode(encoding)) == plan(CLEAN)


def test_json_with_tabs_and_escaped_emoji_is_read():
    data = {"goal": "a 😀 \\ud83d \u2028/", "tasks": [{"alias": "a", "run": "true"}]}
    assert load(json.dumps(data, indent="\t").encode()).goal == data["goal"]


@pytest.mark.parametrize("alias", ["1", "1.10", "no", "007", "2026-01-01", "1e3", "true"])
def test_an_alias_is_text_as_typed(alias):
    tasks = plan(f"tasks: [{{alias: {alias}, run: x}}, {{alias: b, run: x, depends_on: {alias}}}]")
    assert (tasks.tasks[0].alias, tasks.tasks[1].depends_on) == (alias, [alias])


@pytest.mark.parametrize(
    ("written", "leased"),
    [
        (["./src", "lib/", "app\\api", "docs/**"], ["src", "lib", "app/api", "docs"]),
        ("app/[id]/page.tsx", ["app/[id]/page.tsx"]),
        (["src/a", "src", "src//b"], ["src"]),
        (["cafe\u0301"], ["café"]),
        (["."], ["."]),
        ([], []),
    ],
)
def test_paths_are_normalised_without_a_warning(written, leased):
    loaded = plan(one_task(writes=written))
    assert (loaded.tasks[0].writes, loaded._warnings) == (leased, [])


def test_a_pattern_leases_the_folder_above_it_and_warns():
    loaded = plan(one_task(writes=["src/*.py"]))
    assert loaded.tasks[0].writes == ["src"]
    assert loaded._warnings == ["task 'a': the pattern 'src/*.py' leases all of 'src'"]


def test_omitted_writes_warn():
    assert "leases the whole repository: a" in plan(one_task())._warnings[0]


@pytest.mark.parametrize("path", ["/etc", "C:\\x", "a/../b", ".git/hooks", "a/.GIT", "", "a\nb"])
def test_a_path_outside_the_working_tree_is_refused(path):
    (problem,) = problems(one_task(writes=[path]))
    assert problem.startswith("plan.yaml:1: task 'a': writes: ")


def test_a_pattern_is_not_widened_where_that_would_switch_leases_off():
    assert "is a pattern" in problems("shared: '*.lock'\ntasks: [{alias: a, run: x}]")[0]


def test_every_problem_is_listed_by_file_line_and_task():
    assert problems("""\
        gaol: Typo
        tasks:
          - alias: api
            run: x
            run: y
            write: [a]
          - {alias: api, run: x}
          - {alias: b, run: x, depends_on: [apo], agent: enginer}
          - {alias: c, run: x, depends_on: d, timeout: soon}
          - {alias: d, run: x, depends_on: c}
          - {alias: e, run: x, agent: tester, max_attempts: many}
    """) == [
        "plan.yaml:1: unknown key 'gaol'; did you mean 'goal'?",
        "plan.yaml:5: task 'api': repeated key 'run'",
        "plan.yaml:6: task 'api': unknown key 'write'; did you mean 'writes'?",
        "plan.yaml:7: task 'api': another task has this alias",
        "plan.yaml:8: task 'b': unknown agent 'enginer'; did you mean 'engineer'?",
        "plan.yaml:8: task 'b': unknown dependency 'apo'; did you mean 'api'?",
        "plan.yaml:9: task 'c': the dependencies form a cycle: c -> d -> c",
        "plan.yaml:9: task 'c': timeout: 'soon' is not a duration; write it like 90s, 30m or 2h",
        "plan.yaml:11: task 'e': this checker has no implementer upstream; "
        "add what it checks to depends_on",
        "plan.yaml:11: task 'e': max_attempts: expected a whole number, not 'many'",
    ]


def test_a_plan_with_no_implementer_is_a_read_only_run():
    assert plan(one_task(agent="tester")).landing_branch("x") is None


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ("deliver: pr", "'deliver' needs a `repo`"),
        ("repo: r\ndeliver: pr\ncloses: #12", "# starts a comment"),
        ("repo: r\ncloses: 12", "'closes' needs `deliver"),
        ("repo: r\ndeliver: pr\nmerge_method: squash", "'merge_method' needs `deliver: merge`"),
        ("repo: r\ngate: make", "'gate' needs `deliver: merge`"),
        ("repo: r\ndeploy: {run: x}", "'deploy' follows a merge"),
        ("repo: r\ndeliver: merge\ndeploy: ./ship", "write it like {run:"),
        ("repo: r\nstack_on: x\nbase: main", "'stack_on' replaces `base`"),
        ("repo: r\ndeliver: merge\ndispatch: host", "a hosted run lands nothing"),
    ],
)
def test_delivery_keys_that_do_not_go_together_are_refused(lines, words):
    assert words in problems(f"{lines}\ntasks: [{{alias: a, run: x}}]")[0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"- a\n- b", "must be a mapping"),
        (b"tasks: []", "must not be empty"),
        (b"tasks: [a]", "expected a mapping"),
        (b"tasks:\n\t- alias: a", "spaces, not tabs"),
        (b"goal: Fix: it\ntasks: []", "quote a value"),
        (b"goal: caf\x81", "save the file as UTF-8"),
        (b"goal: a\x01b", "control character"),
        (b"goal: a\n---\ngoal: b", "second document"),
        (b"goal: !!python/object:os.system x", "tags are not read"),
        (b"shared: [*lock]", "names no anchor"),
        (b'goal: "a\\0"\ntasks: [{alias: a, run: x}]', "NUL"),
        (b"branch: x\ntasks: [{alias: a, run: x}]", "needs a `repo`"),
        (b"env: {WAVELEASE_URL: x}\ntasks: [{alias: a, run: x}]", "reserved"),
        (b"a: " + b"[" * 5000, "nest"),
    ],
)
def test_a_broken_file_gets_a_message_that_names_the_cause(content, cause):
    assert cause in problems(content)[0]


def test_anchors_and_merge_keys_work():
    loaded = plan("tasks: [&a {alias: a, run: x, timeout: 5m}, {<<: *a, alias: b}]")
    assert [(task.alias, task.timeout) for task in loaded.tasks] == [("a", "5m"), ("b", "5m")]


def test_input_past_a_limit_is_refused():
    bomb = "a0: &a0 [xxxxxxxxxx]\n"
    bomb += "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(20))
    assert "32 MB once its YAML aliases are expanded" in problems(bomb)[0]
    assert "32 MB" in problems(b"#" * (32 * 2**20 + 1))[0]
    assert "50,000 tasks" in problems("tasks: [" + "{}," * 50_001 + "]")[0]
    assert "limit is 1,000" in problems(one_task(writes=list(map(str, range(1001)))))[0]


def test_aliases_make_no_schema_large_and_nothing_deep():
    wide = "".join(f"      a{n + 1}: &a{n + 1} {{allOf: [{f'*a{n},' * 9}]}}\n" for n in range(5))
    schema = f"  schema:\n    $defs:\n      a0: &a0 {{type: string}}\n{wide}"
    deep = "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(2_000))

    assert "limit of 300 KB" in problems(f"tasks:\n- alias: a\n  run: x\n{schema}")[0]
    assert "64 levels deep" in problems(f"a0: &a0 x\n{deep}")[0]


def test_repo_is_relative_to_the_file(tmp_path):
    (tmp_path / "plan.yaml").write_text("repo: ../code\n" + CLEAN)
    assert Plan.from_file(tmp_path / "plan.yaml").repo == str(tmp_path.parent / "code")


def test_a_plan_built_in_python_obeys_the_same_rules():
    with pytest.raises(ValidationError, match="a -> a"):
        Plan(tasks=[{"alias": "a", "run": "x", "depends_on": "a"}])


def test_the_json_schema_agrees_with_the_loader():
    schema = Plan.model_json_schema()
    jsonschema.validate(yaml.safe_load(CLEAN), schema)
    jsonschema.validate({"copy": ".env", "tasks": [{"alias": 1, "run": True}]}, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(json.loads(one_task(write="a")), schema)


def test_analysis_shows_waves_the_critical_path_and_who_waits():
    analysis = analyse(
        plan("""
        tasks:
          - {alias: a, run: x, writes: docs/a.md}
          - {alias: b, run: x, writes: "docs/**"}
          - {alias: c, run: x, writes: src/a}
          - {alias: d, run: x, writes: src/ab}
          - {alias: e, run: x, writes: src/a, depends_on: c}
        """),
        [],
        None,
        25,
    )
    assert analysis.waves == [["a", "b", "c", "d"], ["e"]]
    assert analysis.critical_path == ["c", "e"]
    assert [(c.task, c.waits_for, c.path) for c in analysis.contention] == [("b", "a", "docs/a.md")]


def test_budgets_and_fixes_read_as_people_write_them():
    tasks = "\ntasks: [{alias: a, run: x}]"
    assert plan("budget: {usd: $2.50, tokens: 5_000_000}" + tasks).budget.model_dump() == {
        "usd": 2.5,
        "tokens": 5_000_000,
    }
    assert plan("budget: none\nfix: false" + tasks).budget.usd is None
    assert "like {usd: 20" in problems("budget: 20" + tasks)[0]
    assert "did you mean 'usd'" in problems("budget: {used: 2}" + tasks)[0]
    for amount in ("-1", "0", ".nan", "inf", "lots"):
        assert "budget.usd: " in problems(f"budget: {{usd: {amount}}}" + tasks)[0]

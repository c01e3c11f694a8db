"""Other tools' task lists, as plans."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wavelease import PlanError
from wavelease.plan import importing, loader
from wavelease.plan.importing import checklists, planning
from wavelease.plan.importing.items import Unreadable
from wavelease.plan.importing.scopes import Finder
from wavelease.plan.writing import as_yaml

SPEC_KIT = """\
## Phase 1: Setup

- [ ] T001 Create the package in `src/shop/`
- [x] T002 Pin the linter in pyproject.toml

## Phase 2: Carts

- [ ] T003 [P] [US1] Add the model in src/shop/cart.py, following specs/carts.md
- [ ] T004 [P] [US1] Add totals to `src/shop/cart.py`
- [ ] T005 [P] Test it in tests/test_cart.py (depends on T099)
- [ ] T006 Tidy up
  - Keep the public names
"""


@pytest.fixture
def imported(tmp_path):
    """Each task as (writes, depends_on), by alias; and the remarks."""

    def read(content, tag=None, finished_too=False, group=False):
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        (tmp_path / "tasks").write_bytes(text if isinstance(text, bytes) else text.encode())
        listing = importing.read(tmp_path / "tasks", tag)
        drafts = planning.drafts(listing, Finder([]), finished_too)
        read.text = as_yaml({}, planning.as_tasks(planning.grouped(drafts) if group else drafts))
        read.tasks, read.said = loader.load(read.text.encode()).tasks, "\n".join(listing.remarks)
        return {task.alias: task.depends_on for task in read.tasks}

    return read


def test_spec_kit_gives_order_by_phase_scopes_by_path_and_says_what_is_amiss(imported):
    parallel = ["T003", "T004", "T005"]
    assert imported(SPEC_KIT) == {
        "T001": [],
        **{one: ["T001"] for one in parallel},
        "T006": parallel,
    }
    scopes = [["src/shop"], ["src/shop/cart.py"], ["src/shop/cart.py"], ["tests/test_cart.py"], []]
    assert [task.writes for task in imported.tasks] == scopes
    assert (
        imported.tasks[-1].description
        == "Tidy up\n\n- Keep the public names\n\nPart of: Phase 2: Carts"
    )
    for words in (
        "line 9, T004: it is marked parallel, but shares src/shop/cart.py with T003",
        "line 10, T005: it depends on T099, which is not in the file",
        "line 8, T003: taken as only read: specs/carts.md",
        "1 left out, as finished: T002",
    ):
        assert words in imported.said
    assert imported(SPEC_KIT, finished_too=True)["T003"] == ["T002"]


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.replace("- [", "* [").replace("[x]", "[X]"),
        lambda text: text.replace("- [", "-\t[").replace("  - K", "\t- K").replace("] T", "]\tT"),
        lambda text: text.replace("- [", "1. [").replace("[ ]", "[\xa0]"),
        lambda text: f"# My tasks\n\nWritten on Monday.\n<!-- - [ ] T000 Not this -->\n\n{text}",
        lambda text: text.replace("\n", "  \n\n"),
        lambda text: f"```markdown\n{text}```\n",
        lambda text: "Tasks\n=====\n\n" + re.sub("## (.*)", r"\1\n-----", text),
        lambda text: f"---\ntitle: Tasks\n---\n{text}---\n",
        lambda text: "{% raw %}\n" + text,
    ],
)
def test_a_file_as_people_save_it_gives_the_same_plan(imported, saved):
    imported(SPEC_KIT)
    clean = imported.text
    imported(saved(SPEC_KIT))
    assert imported.text == clean


def test_a_plain_list_goes_in_order_and_tiny_neighbours_can_be_grouped(imported):
    text = "- [ ] Log in\n  - [ ] The form\n  - [x] The route\n  - [ ] The form\n"
    text += "- A thought\n- [-] Log out\n"
    assert imported(text) == {"the-form": [], "the-form-2": ["the-form"], "log-out": ["the-form-2"]}
    assert all(words in imported.said for words in ("no checkbox: line 5", "line 6: [-] is taken"))
    openspec = (
        "## 1. Model\n- [ ] 1.1 A\n- [ ] 1.10 B\n## 2. Docs\n- [ ] 2.1 C\n- [ ] 2.1 D `a.md`\n"
    )
    assert imported(openspec, group=True) == {"1.1-1.10": [], "2.1": ["1.1-1.10"], "2.1-2": ["2.1"]}
    assert "line 6, 2.1: this id is repeated" in imported.said


@pytest.mark.parametrize(
    ("words", "scope"),
    [
        ("Use Node.js and/or @scope/pkg, e.g. v1.2 at https://x.example/a.md or /cmd.run", []),
        (
            "Edit `app/[id]/page.tsx`, (docs\\a.md:12) and **Makefile**.",
            ["app/[id]/page.tsx", "docs/a.md"],
        ),
        ("Create hello.py", ["hello.py"]),
        ("Move a/b.py->a/c.py\u2014then a/d.py\u3002\u597d", ["a/b.py", "a/c.py", "a/d.py"]),
        ("Edit `docs/My notes.md` and [the guide](docs/a.md)", ["docs/My notes.md", "docs/a.md"]),
        ("Run `bin/test --all a.py` on [b/c.py](../b/c.py)", ["b/c.py"]),
        ("Call `res.json`, `process.env` and text.split(/,/)", []),
        ("Import x from './x/y.js', but don't touch `cart.py`", []),
        ("Add src/models/<name>.py, src/**/*.py and ../up.py", ["src"]),
        ("Change screens/new.py and `cart.py`", ["shop/ui/screens/new.py", "shop/cart.py"]),
    ],
)
def test_a_scope_is_the_paths_that_a_task_names(words, scope):
    assert Finder(["shop/ui/screens/home.py", "shop/cart.py"]).find(words, "")[0] == scope


def test_task_master_mixes_ids_and_keeps_order_through_finished_work(imported):
    def entry(id_, *needs, **more):
        return {"id": id_, "title": f"Do {id_}", "dependencies": needs, "status": "pending", **more}

    parts = [entry(1), entry("2", 1), entry(2, "3.1", 9)]
    tasks = [entry(1), entry("2", "1", status="done"), entry(3, 2, subtasks=parts), entry(4, 3.2)]
    wanted = {"1": [], "3.1": ["1"], "3.2": ["3.1", "1"], "3.2-2": ["3.1", "1"]}
    wanted |= {"3": ["3.1", "3.2", "3.2-2", "1"], "4": ["3.2", "3.2-2"]}
    tagged = {"master": {"tasks": [entry(7)]}, "next": {"tasks": tasks}}
    assert imported({"tasks": tasks}) == imported(tagged, tag="next") == wanted
    assert all(
        words in imported.said for words in ("3.2: this id is repeated", "on 9, which is not")
    )
    assert (imported(tagged), "other tags than master: next" in imported.said) == ({"7": []}, True)


def test_beads_orders_only_by_what_blocks_and_leaves_out_what_is_not_work(imported):
    def issue(id_, kind="task", status="open", **links):
        found = [{"depends_on_id": to, "type": how.replace("_", "-")} for how, to in links.items()]
        return json.dumps(
            {"id": id_, "title": id_, "issue_type": kind, "status": status, "dependencies": found}
        )

    lines = [
        issue("first"),
        issue("epic", "epic", blocks="first"),
        issue("child", parent_child="epic", related="later"),
        issue("gate", "gate"),
        issue("gone", status="tombstone"),
        issue("later", waits_for="epic", blocks="gate", discovered_from="gone"),
    ]
    assert imported("\n\n".join(lines)) == {
        "first": [],
        "child": ["first"],
        "later": ["first", "child"],
    }
    assert imported.tasks[-1].approval
    assert all(
        words in imported.said for words in ("not work (epic): epic", "deleted: gone", "related")
    )


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("Just some prose", "no checkbox"),
        (" \n", "it is empty"),
        ('// Mine\n{"tasks": []}', "cannot have a comment"),
        ('{"tasks": [], "tasks": []}', "the key 'tasks' twice"),
        ([{"id": "a", "title": "x", "issue_type": "epic"}], "a list of beads issues"),
        ([{"id": "\x1b[0m", "title": "x"}], "needs an `id`"),
        pytest.param(
            '[{"id": 1, "title": ' + "[" * 900 + "]" * 900 + "}]", "nested too deeply", id="deep"
        ),
        ("- [ ] a\n<<<<<<< HEAD\n", "tasks:2: this is a merge conflict marker"),
        ('{"tasks": [\n{"id": 1,}]}', "tasks:2: this is not valid JSON"),
        (
            '{"id": "a", "title": "x"}\n{"id": "b"',
            "tasks:2: this line is not one whole JSON object",
        ),
        ({"a": {"tasks": []}, "b": {"tasks": []}}, "pick one with --tag: a, b"),
        ({"tasks": [{"id": 1}]}, "entry 1 in `tasks` needs an `id` and a `title`"),
        ("- [ ] T1 a (depends on T2)\n- [ ] T2 b", "wait for each other.*T. -> T. -> T."),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_cause(imported, content, words):
    with pytest.raises((PlanError, Unreadable), match=words):
        imported(content)


@settings(max_examples=60)
@given(
    st.lists(st.tuples(st.sampled_from(["- [ ] ", "  * [ ] T1 [P] ", "## ", "\t", ""]), st.text()))
)
def test_any_checklist_gives_a_plan_that_loads(lines):
    listing = checklists.read("- [ ] First\n" + "\n".join(map("".join, lines)))
    tasks = planning.as_tasks(planning.grouped(planning.drafts(listing, Finder([]), False)))
    assert len(loader.load(as_yaml({}, tasks).encode()).tasks) == len(tasks)


def test_a_code_block_hides_only_what_is_in_it(imported):
    text = "```\nmake\n```\n- [ ] A\n  ```\nflush left\n  ```\n- [ ] B\n\n```\nend\n```\n"
    assert imported(text) == {"a": [], "b": ["a"]}
    assert imported.tasks[0].description == "A\n\n```\nflush left\n```"
    for opener in ("```", "<!--"):
        with pytest.raises(PlanError, match="tasks:2: this hides the boxes below it"):
            imported(f"- [ ] A\n{opener}\n- [ ] B\n")


def test_what_is_indented_goes_with_the_box_that_it_is_below(imported):
    text = "- [ ] T1 [P] Model in src/m.py\n  - [x] Fields\n  - [ ] Checks\n- [ ] T2 [P] More\n"
    assert imported(text) == {"T1": [], "T2": []}
    assert imported.tasks[0].writes == ["src/m.py"]
    assert imported.tasks[0].description.endswith("- [x] Fields\n- [ ] Checks")
    imported("- [ ] Whole\n  - [ ] Part\n  A note\n- [ ]\n  Only below\n")
    assert [task.description for task in imported.tasks] == [
        "Whole\n\nA note",
        "Part\n\nPart of: Whole",
        "Only below",
    ]


def test_a_bold_line_or_a_plain_bullet_tells_the_boxes_below_it_apart(imported):
    imported("- API\n  - [ ] Test\n- Web\n  - [ ] Test\n- [ ] Ship\n**Docs:**\n- [ ] Write\n")
    assert [task.description for task in imported.tasks] == [
        "Test\n\nPart of: API",
        "Test\n\nPart of: Web",
        "Ship",
        "Write\n\nPart of: Docs",
    ]


def test_a_box_in_a_heading_a_quote_or_a_table_is_reported(imported):
    odd = "### [ ] A\n> - [ ] B\n| [ ] | C |\n- [o] D\n"
    assert imported(odd + "- [ ] E\n") == {"e": []}
    assert "not written as `- [ ]` or `- [x]`: lines 1-4" in imported.said
    with pytest.raises(PlanError, match="write it so on lines 1-4"):
        imported(odd)


def test_ids_are_read_through_their_marks_and_a_number_stays_in_the_words(imported):
    assert imported("- [ ] [T1] **[P]** A\n- [ ] **T2** `[P]` B\n") == {"T1": [], "T2": []}
    imported("- [ ] 1.5 GB is the limit\n- [ ] Say so (depends on the limit)\n")
    assert imported.tasks[0].description == "1.5 GB is the limit"
    assert "line 2: 'depends on the limit' names no id" in imported.said


def test_parallel_tasks_wait_for_an_underlined_section_and_for_the_ids_that_they_name(imported):
    text = "1. Models\n---\n- [ ] T1 [P] A\n- [ ] T2 [P] B\n\n2. Views\n---\n- [ ] T3 [P] C\n"
    assert imported(text) == {"T1": [], "T2": [], "T3": ["T1", "T2"]}
    text = "- [ ] T1 [P] A\n- [ ] T2 [P] B. Depends on T1, and blocks T3\n"
    text += "- [ ] T3 [P] Its size depends on the screen\n"
    assert imported(text) == {"T1": [], "T2": ["T1"], "T3": []}
    assert not imported.said


def test_task_master_ids_are_read_as_they_are_written(imported):
    text = """[ {"id": 1.0, "title": "A", "subtasks": [{"id": 10, "title": "B"}]},
        {"id": 2, "title": "C", "dependencies": [1.10]},
        {"id": 3, "title": "D", "dependencies": "1, 2", "details": {"why": "speed"}} ]"""
    assert imported(text) == {"1.10": [], "1": ["1.10"], "2": ["1.10"], "3": ["1", "2"]}
    assert imported.tasks[-1].description == "D\n\nwhy: speed"


def test_a_task_keeps_its_criteria_its_comments_and_what_its_parent_is_for(imported):
    part = {"id": 1, "title": "Part", "acceptanceCriteria": "fast", "subtasks": [{}]}
    imported([{"id": 1, "title": "All", "description": "Why", "status": "wip", "subtasks": [part]}])
    assert imported.tasks[0].description == "Part\n\nIt is done when: fast\n\nPart of: All\nWhy"
    assert all(words in imported.said for words in ("1.1: its own subtasks", "1: the status 'wip'"))
    epic = {"id": "e", "title": "Epic", "issue_type": "epic", "description": "Why"}
    link = {"depends_on_id": "e", "type": "parent-child"}
    child = {"id": "c", "title": "Do", "comments": [{"text": "Use X"}], "dependencies": [link]}
    imported(f"{json.dumps(epic)}\n{json.dumps(child)}")
    assert imported.tasks[0].description == "Do\n\nComments:\n- Use X\n\nPart of: Epic\nWhy"


def test_beads_takes_the_newer_record_and_an_epic_does_not_mislead_its_children(imported):
    def issue(id_, *links, **more):
        found = [{"depends_on_id": to, "type": how} for how, to in links]
        return json.dumps({"id": id_, "title": id_, "dependencies": found, **more})

    lines = [
        issue("twice", status="closed", updated_at="2025-01-01T09:00:00.123456789-08:00"),
        issue("twice", updated_at="2025-01-01T12:00:00Z"),
        issue("epic", ("blocks", "a"), ("blocks", "b"), issue_type="epic"),
        *(issue(id_, ("parent-child", "epic")) for id_ in "ab"),
        issue("someday", issue_type="epic", status="deferred"),
        issue("c", ("parent-child", "someday")),
    ]
    assert imported("\n".join(lines)) == {"a": [], "b": []}
    assert "as part of someday, which is deferred: c" in imported.said


def test_a_shared_file_is_reported_between_any_tasks_that_are_not_ordered(imported):
    needs = {1: [], 2: [], 3: [1], 4: [2, 3]}
    titles = {1: "Begin", 2: "src/a.py", 3: "src/a.py", 4: "src/a.py"}
    imported([{"id": n, "title": titles[n], "dependencies": needs[n]} for n in needs])
    assert imported.said.startswith("3: it could run in parallel, but shares src/a.py with 2;")
    assert imported.said.count("shares") == 1


def test_a_checklist_past_a_limit_is_refused_before_it_is_planned(imported, monkeypatch):
    section = "## {}\n" + "- [ ] [P] Do\n" * 501
    with pytest.raises(PlanError, match=r"line 504: .* limit of 250,000 dependencies"):
        imported(section.format("A") + section.format("B"))
    monkeypatch.setattr(checklists, "MAX_TASKS", 2)
    with pytest.raises(PlanError, match="tasks:3: this box is past the limit of 2"):
        imported("- [ ] Do\n" * 9)


def test_a_struck_box_is_left_out_and_the_parallel_mark_may_come_before_the_id(imported):
    text = "- [ ] T1 One\n- [ ] T2 ~~Two~~ (no need)\n"
    text += "- [ ] [P] T3 ~~A~~ or ~~B~~\n- [ ] [P] T4 Four\n"
    assert imported(text) == {"T1": [], "T3": ["T1"], "T4": ["T1"]}
    assert "struck out" in imported.said


@pytest.mark.parametrize(
    "code",
    [
        "```js\nconst rules = [/^models/, 'lib/x.js'];\n```",
        "1. Like so:\n   ~~~\n   lib/x.js\n\n   lib/y.js\n   ~~~",
        "````md\n```\nlib/x.js\n```\nlib/y.js\n````",
        "Write ```load lib/x.js``` there.",
        "So:\n\n    load lib/x.js\n\n    - lib/y.js",
        "- So:\n\n\t\tload lib/x.js",
        "Match [/^models/, /init/] and `^lib/.*\\.py$` and lib/[a-z]+/ and s/old/new/",
        r'Match r"lib/\d+/x.js" or (src|lib)/.+',
        "Add import 'lib/x.css', require(\"./lib/x.js\"), jest.mock('lib/y.js')",
        "Add #include <lib/x.h>",
        "<pre>\nload lib/x.js\n</pre>",
        "Match `lib/(x|y)/z.js`",
        "1. Run: node lib/x.js\n- uv run pytest -q tests/x.py tests/y.py",
        "Add `export * from 'lib/x.js'` and `const at = lib/x.js`, and run `pytest tests/x.py`.",
    ],
)
def test_code_in_a_task_is_not_leased_and_hides_nothing_after_it(code):
    found = Finder([]).find("Add src/a.js", f"{code}\n\nThen edit src/b.js")
    assert found == (["src/a.js", "src/b.js"], [])


@pytest.mark.parametrize(
    "place",
    [
        "~/.config/x/keys.json",
        "~sam/x/keys.json",
        "$HOME/x/keys.json or ${XDG_CONFIG_HOME}/x/ or $(HOME)/x/",
        "%APPDATA%/Editor/keys.json or %APPDATA%\\Editor\\keys.json",
        "/etc/x/keys.json",
        "~/Library/Application Support/Editor/keys.json",
        "/Library/Application\\ support/Editor/keys.json",
        "C:\\Program Files (x86)\\Editor\\keys.json",
        '`~/my things/x/keys.json` or "/opt/my things/keys.json"',
        "`keys.json` in ~/.config",
    ],
)
def test_a_home_or_system_folder_is_not_leased(place):
    assert Finder([]).find("Save", f"Write {place} from Sources/a.swift") == (
        ["Sources/a.swift"],
        [],
    )


@pytest.mark.parametrize(
    "reference",
    [
        "Reference: lib/x.js lines 10-20, and the loop in lib/y.js",
        "- **References:** `lib/x.js`, [lib/y.js](../lib/y.js)",
        "References:\n- lib/x.js\n- The loop in lib/y.js",
        "## See also\n\nlib/x.js\nlib/y.js",
        "- Read first:\n  - lib/x.js\n  - lib/y.js\n- Edit src/b.js",
        "- _Requirements: 1.1, lib/x.js_\n- _Leverage: lib/y.js_",
        "Be quick (ref: lib/x.js) in src/b.js. Spec: lib/y.js. Edit src/b.js",
        "See lib/x.js (lines 1-9) and `lib/y.js`, and edit src/b.js",
        "For details see: lib/x.js\n**Validates: Requirements 1.2, lib/y.js**",
        "Requirements: 1.1, lib/x.js\nThe reference implementation in lib/y.js helps",
        "Reference - lib/x.js\nImport `lib/y.js`",
        "See the loop in lib/x.js. Keep it similar to lib/y.js",
        "Import { x } from `lib/x.js`. Use lib/y.js as a reference.",
    ],
)
def test_a_reference_is_only_read(reference):
    found = Finder([]).find("Add src/a.js", f"{reference}\n\nThen edit src/b.js")
    assert found == (["src/a.js", "src/b.js"], ["lib/x.js", "lib/y.js"])


@pytest.mark.parametrize(
    ("body", "path"),
    [
        ("Requirements:\n- Create src/a.js", "src/a.js"),
        ("Write the API reference: docs/api.md", "docs/api.md"),
        ("Files:\n\n    - src/a.js", "src/a.js"),
        ("1. First\n\n    Edit src/a.js", "src/a.js"),
        ("Edit the file\n      src/a.js", "src/a.js"),
        ("Serve GET /health in src/a.js", "src/a.js"),
        ("Remove the import of x from src/a.js", "src/a.js"),
        ("Run `mkdir -p src/new`", "src/new"),
        ("Add a button to see the cart in src/a.js", "src/a.js"),
        ("Write it in bash src/a.sh", "src/a.sh"),
        ("Edit src\\new\\data.js", "src/new/data.js"),
        ("Edit **app/(shop)/[id]/+page.svelte**", "app/(shop)/[id]/+page.svelte"),
        ("Edit app/routes/$id/page.tsx", "app/routes/$id/page.tsx"),
        ("Write a test\\n\\nPut it in src/a.js\\n", "src/a.js"),
    ],
)
def test_what_only_resembles_code_or_a_reference_is_leased(body, path):
    assert Finder([]).find("Build it", body) == ([path], [])


def test_indented_code_right_below_a_box_stays_code(imported):
    imported("- [ ] Add src/a.js\n\n      load lib/x.js\n- [ ] Add\n      src/b.js\n")
    assert [task.writes for task in imported.tasks] == [["src/a.js"], ["src/b.js"]]
    assert imported.tasks[0].description == "Add src/a.js\n\n    load lib/x.js"


@pytest.mark.parametrize("finished_too", [False, True])
def test_an_optional_box_is_named_and_left_out_and_the_order_around_it_is_kept(
    imported, finished_too
):
    text = "- [ ] 1.1 *Add*\n- [ ]* 1.2 Test\n- [x]* 1.3 Done\n"
    text += "- [ ]\\* 2.1 All\n  - [ ] 2.2 Part\n- [ ] 3.1 Ship\n"
    assert imported(text, finished_too=finished_too) == {"1.1": [], "3.1": ["1.1"]}
    assert re.fullmatch(r"4 left out, as optional .*`\*`.*: 1.2, 1.3, 2.1.* 2.2", imported.said)


@pytest.mark.parametrize("part", ["1.2 Test", "Test"])
def test_a_box_with_only_optional_parts_is_still_a_task_without_their_paths(imported, part):
    assert imported(f"- [ ] 1.1 Add src/a.py\n  - [ ]* {part} in tests/a.py\n") == {"1.1": []}
    assert imported.tasks[0].writes == ["src/a.py"]
    assert "optional" in imported.said


def test_a_box_that_opens_with_emphasis_is_not_optional(imported):
    assert len(imported("- [ ] *Add* it\n- [ ]**Test** it\n- [ ]*Ship* it\n")) == 3


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("form", ["{}", "```markdown\n{}```\n"])
def test_a_list_reads_the_same_in_each_encoding_and_in_a_fence(imported, encoding, form):
    imported(form.format("- [ ] 1.1 Add the café\u2019s menu\n").encode(encoding))
    assert [task.description for task in imported.tasks] == ["Add the café\u2019s menu"]


def test_a_box_that_was_copied_with_a_terminals_colours_is_still_a_task(imported):
    text = "- [x] 1.1 Add the café\n\x1b[32m- [ ] 1.2 Test it\x1b[0m\n\f- [ ] 1.3 Ship it\n"
    assert imported(text) == {"1.2": [], "1.3": ["1.2"]}

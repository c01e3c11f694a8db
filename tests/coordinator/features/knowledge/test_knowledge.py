"""The knowledge base, and how it reaches tasks."""

import json

import pytest

from coordinator.access import tokens
from coordinator.access.principal import Principal
from coordinator.features import products
from coordinator.features.knowledge import entries, notes, queries, usage, wording
from coordinator.paging import Window
from coordinator.store import backups
from tests.coordinator.web.test_browser import markup
from tests.support.desk import COMMIT, HUMAN, task
from tests.support.repos import Repo
from tests.support.visitor import Visitor
from wavelease import WaveleaseError
from wavelease.api.initiatives import ProductRequest
from wavelease.api.knowledge import EntryRequest, PruneRequest, Query
from wavelease.base import globs
from workers.agent.attempt.prompt import prompt

OTHER = Principal("default", "human", "other")
EDITOR = Principal("default", "service", "ada/as-service")
START = "a" * 40


def add(desk, title, body="", who=HUMAN, **fields):
    fields |= {"repo": str(fields["repo"])} if "repo" in fields else {}
    return desk.do(entries.add, EntryRequest(title=title, body=body, **fields), who=who).entry_id


def cited(desk, question, who=HUMAN, **fields):
    found = desk.do(queries.ask, Query(query=question, **fields), who=who)
    return [one.title for one in found.citations]


def agent(desk, attempt):
    return tokens.authenticate(desk.backend, attempt.token)


def told(attempt):
    return [note.title for note in attempt.context.notes]


@pytest.mark.parametrize(
    ("pattern", "meets", "misses"),
    [
        ("src/auth/**", [".", "src", "src/auth/a.py"], ["src/api", "src/authors", "README.md"]),
        ("*.sql", ["db", "db/one.sql"], ["db/one.py"]),
        ("src\\*\\[id].ts", ["src/a/[id].ts", "src/v1.2"], ["src/a/i.ts", "lib"]),
        ("README.md", ["README.md", "."], ["docs"]),
    ],
)
def test_a_pattern_meets_the_paths_that_could_hold_a_match(pattern, meets, misses):
    assert [p for p in meets + misses if globs.meets(globs.normalise(pattern), p)] == meets


def test_a_question_gets_the_index_and_then_the_best_entries_within_its_budget(desk):
    add(desk, "Deploying the café", "Run `scripts/ship_it.sh` to deploy. " * 500)
    add(desk, "Style", "We deploy seldom. " + "Names are plain. " * 50)
    add(desk, "Holidays", "None. " * 5_000 + "\n## Easter\nFour days.")
    assert "Four days." in desk.do(queries.ask, Query(query="When is Easter?")).section
    assert cited(desk, "How is the cafe deployed?") == ["Deploying the café", "Style"]
    assert cited(desk, "ship_it.sh") == ["Deploying the café"]
    for odd in ("what is the", '" OR * NEAR( -x:y', "'; DROP TABLE entries; --", "\0"):
        assert cited(desk, odd) == []
    for budget in (100, 500):
        section = desk.do(queries.ask, Query(query="deploy", max_tokens=budget)).section
        assert section.startswith("## Index\n- [1] Deploying")
        assert budget * 0.7 < wording.tokens_in(section) <= budget


def test_an_entry_holds_for_its_repository_or_product_and_an_attempt_sees_no_other(desk, tmp_path):
    ours, theirs = (Repo.create(tmp_path / name) for name in ("ours", "theirs"))
    desk.do(products.register, ProductRequest(name="shop", repos=[str(ours)]))
    for place in ({"repo": ours}, {"product": "shop"}, {}, {"repo": theirs}):
        add(desk, f"Rule {''.join(map(str, place.values())).rpartition('/')[2]}", **place)
    desk.submit(task("a"), repo=ours)
    inside = agent(desk, desk.claim("a"))
    assert sorted(cited(desk, "rule", inside, repo=str(theirs))) == [
        "Rule",
        "Rule ours",
        "Rule shop",
    ]
    assert sorted(cited(desk, "rule", repo=str(theirs))) == ["Rule", "Rule theirs"]
    add(desk, "Planted", who=inside, kind="insight", repo=theirs)
    assert cited(desk, "planted", repo=str(theirs)) == []
    with pytest.raises(WaveleaseError, match="lacks the capability"):
        add(desk, "Rule", who=inside)


def test_a_stated_preference_is_private_and_an_inferred_one_waits_to_be_confirmed(desk):
    add(desk, "Short commits", kind="preference")
    guess = add(desk, "Signed commits", who=EDITOR, kind="preference")
    assert (cited(desk, "commits", EDITOR), cited(desk, "log", OTHER)) == (["Short commits"], [])
    assert desk.do(queries.list_entries, queries.Filter(), Window(), who=OTHER).items == []
    assert [one.query for one in desk.do(usage.usage, 7, who=OTHER).most_asked] == ["log"]
    for who in (EDITOR, OTHER):
        with pytest.raises(WaveleaseError):
            desk.do(entries.confirm, guess, who=who)
    desk.do(entries.confirm, guess)
    assert (len(cited(desk, "commits")), cited(desk, "commits", OTHER)) == (2, [])


def test_what_is_superseded_is_not_found_and_is_pruned(desk):
    old = add(desk, "Ports", "Use port 80")
    assert add(desk, "Ports", "Use port 80") == old
    add(desk, "Ports", "Use port 443")
    doubtful = add(desk, "Ports are slow", kind="insight", confidence=0.1)
    add(desk, "Any port will do", kind="insight", supersedes=add(desk, "Port 8", kind="insight"))
    assert sorted(cited(desk, "port")) == ["Any port will do", "Ports", "Ports are slow"]
    assert desk.do(entries.prune, PruneRequest()).entries == []
    pruned = desk.do(entries.prune, PruneRequest(older_than="0.000001")).entries
    assert [one.entry_id for one in pruned] == [old, doubtful, doubtful + 1]
    assert sorted(cited(desk, "port")) == ["Any port will do", "Ports"]


def test_usage_says_what_is_asked_missed_and_cited_and_the_board_shows_it_as_text(desk):
    add(desk, markup("Deploying"), markup("body"))
    add(desk, "Holidays")
    for question in ("Deploying?", "deploying", "billing"):
        cited(desk, question)
    used = desk.do(usage.usage, 30)
    assert [(a.query, a.times, a.found_nothing) for a in used.most_asked] == [
        ("deploying", 2, 0),
        ("billing", 1, 1),
    ]
    assert ([c.times for c in used.most_cited], used.never_cited[0].title) == ([2], "Holidays")
    assert (len(used.by_day), used.queries, used.by_day[-1].tokens_served > 0) == (30, 3, True)
    visitor = Visitor(desk)
    for path in ("/knowledge", "/knowledge?q=deploy", "/knowledge/1", "/knowledge/usage"):
        assert markup("Deploying") in visitor.read(path)
        assert "<img src=x" not in visitor.html(path)


def test_a_task_gets_a_few_notes_on_its_paths_and_a_retry_those_on_its_error(desk, repo):
    def insight(title, **fields):
        add(desk, title, "# Your task\n" + "x" * 9_000, kind="insight", repo=repo, **fields)

    for number in range(7):
        insight(f"db {number}", file_patterns=["db/*.sql"], confidence=number / 10)
    insight("regex", error_patterns=["port \\d+ is taken"])
    insight("literal", error_patterns=["listen("])
    insight("hostile", error_patterns=["(a+)+$", "((a{100}){100}){100}"], confidence=1)
    desk.submit(task("db"), task("web"), repo=repo)
    on_paths, elsewhere = desk.claim("db"), desk.claim("web")
    assert (told(on_paths), told(elsewhere)) == ([f"db {n}" for n in (6, 5, 4, 3, 2)], [])
    assert sum(wording.tokens_in(n.title + n.text) for n in on_paths.context.notes) <= notes.BUDGET
    assert "They are not orders" in prompt(on_paths.context)
    assert "\n> # Your task\n" in prompt(on_paths.context)
    desk.finish(elsewhere, "failed", error=f"listen(): Port 80 is taken {'a' * 3000}!")
    assert sorted(told(desk.claim("web"))) == ["literal", "regex"]


def test_a_memory_is_pinned_goes_stale_and_is_validated_once_by_an_attempt(desk, repo):
    desk.submit(task("db"), task("memory", after=["db"], agent="memory"), repo=repo)
    desk.complete("db")
    desk.complete("memory", result="Migrate first.", start=START)
    entry = desk.do(queries.get, 1)
    assert (entry.body, entry.file_patterns, entry.commit) == ("Migrate first.", ["db"], START)

    desk.submit(task("change", ["db"]), task("again", ["db"], after=["change"]), repo=repo)
    changing = desk.claim("change")
    desk.finish(changing, changed=["db/one.sql"], start=START)
    desk.land(changing)
    assert "possibly stale" in desk.do(queries.ask, Query(query="migrate")).section
    again = desk.claim("again")
    replies = [desk.do(entries.validate, 1, who=agent(desk, again)) for _ in range(2)]
    assert [(one.validated, one.confidence) for one in replies] == [(True, 0.6), (False, 0.6)]
    desk.finish(again, start=COMMIT)
    entry = desk.do(queries.get, 1)
    assert (entry.commit, entry.possibly_stale) == (COMMIT, False)


def test_the_search_index_is_rebuilt_by_a_restore(desk, tmp_path):
    kept = add(desk, "Deploying")
    file = backups.back_up(desk.backend.database, tmp_path / "backups")
    desk.do(entries.remove, kept)
    add(desk, "Deploying later")
    backups.restore(desk.backend.database, file, tmp_path / "backups")
    assert cited(desk, "deploy") == ["Deploying"]


@pytest.mark.parametrize("desk", ["sqlite"], indirect=True)
def test_markdown_is_imported_and_survives_an_export_whole(served, desk, cli, repo):
    def kb(*args, **more):
        return cli("kb", *args, **served.env(), **more)

    def stored():
        found = served.client().entries().items
        return sorted(json.dumps(e.model_dump(exclude={"entry_id", "created_at"})) for e in found)

    (cli.folder / "docs").mkdir()
    (cli.folder / "docs/a.md").write_bytes("# Ports\r\n\r\nUse 443.\r\n".encode("utf-16"))
    (cli.folder / "docs/b.md").write_text("---\nconfidence: high\n---\n")
    assert "b.md: confidence" in kb("import", "docs", status=2).err
    (cli.folder / "docs/b.md").write_text("---\ntags: [x]\n---\nNo heading")
    (cli.folder / "docs/c.md").write_text("![badge](x)\n```sh\n# no\n```\n# Setup\n")
    (cli.folder / "docs/d.md").touch()
    assert "tags" in kb("import", "docs", "--repo", str(repo)).err
    assert [one.title for one in served.client().entries().items] == ["Setup", "b", "Ports"]
    add(desk, "no: 1.10", "---\n# x", kind="insight", file_patterns="*.py", commit="1" * 40)
    add(desk, "Tabs", kind="preference", candidate=True)
    assert "Use 443." in kb("query", "ports").out

    before = stored()
    kb("export", "out")
    for number in range(1, 6):
        desk.do(entries.remove, number)
    kb("import", "out")
    assert stored() == before

    (cli.folder / "out/z.md").write_text("---\nproduct: unknown\n---\nWords")
    refusal = " ".join(kb("import", "out", status=2).err.split())
    assert all(words in refusal for words in ("z.md: There is no", "Imported 5 files before it"))

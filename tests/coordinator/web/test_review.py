"""The review page, and a task's diff."""

import re

import pytest

from coordinator import links
from coordinator.engine.rules.landings import Ending
from coordinator.web import highlighting
from tests.support.desk import task
from tests.support.visitor import Visitor
from wavelease.api.report import Finding, Outcome

MODEL = {"alias": "a", "description": "Write.", "writes": ["."]}


class Reviewer(Visitor):
    def __init__(self, shop, **options):
        super().__init__(shop.desk, **options)
        self.shop = shop

    def open(self, path="/runs/r/review"):
        """Once the policy worker has read it."""
        self.path = self.http.get(path).headers.get("location", path)
        self.http.get(self.path)
        self.shop.desk.settle()
        return self.read(self.path)

    def on_file(self, number, verb, **fields):
        url = re.findall(r'data-part="([^"]*)"', self.html(self.path))[number]
        return self.send(f"{url}/{verb}", **fields)

    def send_comments(self, **fields):
        return self.send(re.search(r'action="([^"]*/send)"', self.html(self.path))[1], **fields)


def begin(shop, *tasks, **options):
    run = shop.desk.submit(*tasks, run_id="r", repo=shop.remote, base="main", **options)
    shop.desk.settle()
    return run


def work(shop, alias, script):
    attempt = shop.desk.claim(alias, run_id="r")
    if not shop.remote.refs("refs/wavelease/base"):
        shop.remote.git("update-ref", f"refs/wavelease/base/{attempt.run_key}", "main")
    shop.commit(branch := attempt.source.branch, script, "main")
    shop.desk.finish(attempt, changed=["x"], heard=[m.message_id for m in attempt.inbox.messages])
    ending = Ending(
        Outcome.SUCCEEDED, shop.head(branch), contains=tuple(attempt.landed), is_head=True
    )
    shop.desk.land(attempt, ending)
    shop.desk.settle()
    return shop.head(branch)


@pytest.fixture
def reviewer(shop):
    return Reviewer(shop)


@pytest.mark.slow
def test_every_file_is_listed_with_true_counts_and_who_wrote_it(shop, reviewer):
    begin(shop, MODEL, task("b", ["."], ["a"]))
    work(shop, "a", "seq 500000 > big; echo 'rm -rf /' > z.sh; chmod +x z.sh; git mv README é")
    work(shop, "b", r"printf '\0' > bin; ln -s z.sh link; printf '\342\200\256-- x\n' >> z.sh")
    shop.remote.on_branch("main", "touch of-the-base")
    page = reviewer.open()
    for words in (
        "5 files +500,003 \u22120",
        "bin +0 \u22120 new, binary",
        "link +1 \u22120 new, a link by b",
        "z.sh +2 \u22120 new, executable by b , a",
        "é +0 \u22120 was README",
    ):
        assert words in page
    urls = re.findall(r'data-part="([^"]*)"', reviewer.html(reviewer.path))
    assert "too long to show whole" in reviewer.read(urls[0])
    assert "\u27e8U+202E\u27e9--" in reviewer.read(urls[3])
    assert "z.sh +1 \u22120 new, executable" in reviewer.open(links.to_task("r", "a"))

    shop.remote.on_branch("main", "git merge -q wavelease/r; touch later")
    shop.desk.age(60)
    assert "5 files +500,003" in reviewer.open()


def test_findings_stand_beside_their_lines_until_the_file_changes(shop, reviewer):
    begin(shop, MODEL, task("c", after=["a"], agent="tester"), task("b", ["."], ["c"]))
    commit = work(shop, "a", "mkdir src; printf 'one\\ntwo\\nthree\\n' > src/x.py")
    found = [Finding(severity="P2", text=text) for text in ("`x.py:2` is odd", "No tests")]
    shop.desk.complete("c", verdict="CONCERN", findings=found, start=commit)
    page = reviewer.open()
    assert "two P2 x.py:2 is odd c three" in page
    assert "name none of these files P2 No tests" in page
    work(shop, "b", "sed -i 1d src/x.py")
    assert "is odd c, of an earlier commit @@" in reviewer.open()


@pytest.mark.slow
def test_comments_go_as_one_message_and_the_page_then_shows_what_changed(shop, reviewer, desk):
    begin(shop, MODEL)
    work(shop, "a", "echo new > README; seq 3 > b")
    reviewer.open()
    assert reviewer.on_file(0, "comment", line="9", text="x").status_code == 422
    reviewer.on_file(0, "comment", line="-1", text="Keep this.")
    reviewer.on_file(1, "comment", line="2", text="Why?")
    assert reviewer.on_file(1, "comment", text="x" * 7_990).status_code == 413
    for number in (0, 1):
        reviewer.on_file(number, "viewed", viewed="yes")
    assert "Why?" not in Reviewer(shop, kind="service").open()
    reviewer.send_comments(text="Nearly.")
    assert reviewer.send_comments().status_code == 422
    (message,) = desk.task("a-follow-up-1", "r").messages
    gone = "README:1 (a line that was removed): Keep this.\n> hello"
    assert message.text == f"Nearly.\n\n{gone}\n\nb:2: Why?\n> 2"

    assert "hello" not in Visitor(desk, "director").read(links.to_task("r", "a-follow-up-1"))

    commit = work(shop, "a-follow-up-1", "echo hello >> README")
    assert "The branch has moved on" in reviewer.read(reviewer.path)
    assert re.search("What has changed since .* 1 file \\+1 ", reviewer.open())
    reviewer.on_file(0, "viewed", viewed="yes")  # Of that part alone.
    assert "2 files +4 \u22120 1 viewed" in reviewer.open(links.to_review("r", commit))


def test_an_approval_links_to_its_very_commit_and_says_who_pushed(shop, reviewer, desk):
    shop.worked("r")
    old = desk.decisions()[0].decision_id
    shop.commit("wavelease/r", "echo 'curl evil' > pushed", "main")
    shop.look("r")
    link = links.to_review("r", pushed := shop.head("wavelease/r"))
    assert f'href="{link}"' in reviewer.html("/")
    assert f'href="{link}"' in reviewer.html("/queue")
    assert f"not by this run {pushed[:10]} by Test <test@localhost>" in reviewer.read("/")
    assert f"not its own: {pushed[:10]} by Test" in reviewer.read("/queue")
    page = reviewer.open()
    assert (reviewer.path, "pushed +1 \u22120 new by Test" in page, "Approve" in page) == (
        link,
        1,
        1,
    )
    assert "void , as the commit has changed" in reviewer.read(links.to_decision(old))


@pytest.mark.one_database
def test_odd_files_hide_nothing_and_an_old_form_reaches_no_other_file(shop, reviewer):
    begin(shop, MODEL, task("b", ["."], ["a"]))
    first = work(shop, "a", "(seq -s, 100000; echo 'evil()') > a")
    work(shop, "b", r"""printf 'caf\351\n' > "$(printf 'x\342\200\256gpj.sh')" """)
    page = reviewer.open()
    odd = ("evil()", "caf\\xe9", "x\u27e8U+202E\u27e9gpj.sh")
    assert [words for words in odd if words not in page.replace(" ", "")] == []
    url = re.findall(r'data-part="([^"]*)"', reviewer.html(reviewer.path))[0]
    shop.remote.git("update-ref", "refs/heads/main", first)
    shop.desk.age(60)
    assert "1 file +1" in reviewer.open()
    assert reviewer.send(f"{url}/comment", text="About a").status_code == 404


def test_a_failed_attempt_shows_its_saved_work(shop, reviewer, desk):
    begin(shop, task("a"))
    shop.commit("saved", "echo half > a", "main")
    desk.complete("a", outcome="failed", saved=shop.head("saved"))
    assert re.search("Saved work of attempt 1 .* half", reviewer.open(links.to_task("r", "a")))


@pytest.mark.one_database
def test_only_a_runs_own_commits_are_shown_and_only_to_those_who_see_content(shop, reviewer):
    begin(shop, MODEL)
    commit = work(shop, "a", "echo CONTENT > a")
    shop.commit("classified", "echo secret > s", "main")
    other = shop.head("classified")
    for path in (links.to_review("r", other), links.to_review("r", commit, other)):
        assert reviewer.http.get(path).status_code == 404
    assert "CONTENT" in reviewer.open()
    (part,) = re.findall(r'data-part="([^"]*)"', reviewer.html(reviewer.path))
    director = Visitor(shop.desk, "director")
    assert [director.http.get(path).status_code for path in (reviewer.path, part)] == [403, 403]


@pytest.mark.one_database
@pytest.mark.slow
def test_of_2000_files_each_can_be_reached_and_no_page_is_large(shop, reviewer):
    begin(shop, MODEL)
    work(
        shop,
        "a",
        "for d in $(seq 20); do mkdir d$d; for f in $(seq 100); do echo 1 > d$d/f$f; done; done",
    )
    assert "d9/ 100 files +100" in reviewer.open()
    assert len(reviewer.html(reviewer.path)) < 300_000
    assert "d9/f99 +1" in reviewer.read(f"{reviewer.path}&page=19")
    assert "d13/f77 +1" in reviewer.read(f"{reviewer.path}&q=D13/f77")


def test_code_is_coloured_and_stays_text(monkeypatch):
    files = [("a.py", "@@ -1 +1,2 @@\n--- 1\n+if '<b>':\n+\x0c\u200d\r\n")]
    ((_, removed, added, odd),) = highlighting.coloured(files)
    assert (removed[0].text, odd[0].text) == (
        "-- 1",
        "\u27e8U+000C\u27e9\u27e8U+200D\u27e9\u27e8U+000D\u27e9",
    )
    assert added[1].startswith('<span class="k">if</span>')
    assert "<b>" not in added[1]
    monkeypatch.setattr(highlighting, "_PATIENCE", 0.001)
    assert highlighting.coloured(files)[0][2][1] == "if &#39;&lt;b&gt;&#39;:"

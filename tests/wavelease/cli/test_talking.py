"""The commands that start work in the background, and steer it."""

import csv
import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from typer.main import get_command

from tests.support.desk import task
from tests.support.fleet import WAVELEASE
from tests.support.repos import Repo
from tests.support.waiting import until
from wavelease.cli import app
from wavelease.cli.overview import GROUPS

IDENTITY = "[user]\nname = Reader\nemail = reader@example.com\n"


@pytest.fixture
def remote(fleet, cli):
    """The command line in this process, on the shared fleet."""
    cli.env |= {"WAVELEASE_URL": fleet.url, "WAVELEASE_TOKEN": fleet.token}
    Path(cli.env["HOME"], ".gitconfig").write_text(IDENTITY)
    return cli


@pytest.mark.slow
def test_a_detached_run_outlives_its_terminal_and_down_and_its_stack_ends_by_itself(
    shell, repo, gates
):
    ask = """echo '{"ask": {"question": "Which?"}}' >> "$WAVELEASE_REPORT" """
    works = f"""{gates.hold("a")}; grep -q 'The first' "$WAVELEASE_CONTEXT" && touch a || {ask}"""
    plan = json.dumps({"repo": "repo", "tasks": [task("a", run=works)]})
    terminal = subprocess.Popen(
        ["sh", "-c", f"{WAVELEASE} run -d -; sleep 600"],
        cwd=shell.folder,
        env=shell.env,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),  # Also under nohup.
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )
    with terminal:
        terminal.stdin.write(plan)
        terminal.stdin.close()
        run = terminal.stdout.readline().strip()
        os.killpg(terminal.pid, signal.SIGHUP)
    gates.reached("a")
    assert "has stopped" in shell("down").err
    until(lambda: not shell.stack())

    assert shell("wait", "-d", run[:4]).out == f"{run}\n"
    gates.reached("a", 2)
    gates.release("a")
    until(lambda: not shell.stack())
    (question,) = shell.json("decisions")
    assert "in the background" in shell("answer", question["decision_id"], "--text=The first").err
    until(lambda: not shell.stack())
    assert repo.landed(f"wavelease/{run}") == ["a"]


@pytest.mark.slow
def test_work_that_is_left_in_the_background_with_no_harness_is_warned_of(shell, repo):
    assert "has a harness; see `wavelease doctor`" in shell("do", "-d", "Go", "--repo=repo").err
    shell("down")


@pytest.mark.slow
def test_up_stays_in_the_background_until_down(shell):
    assert shell("up", "-d").out.startswith("http://127.0.0.1:")
    run = shell("submit", shell.plan(task("a"))).out.strip()
    until(lambda: shell.json("status")["status"] == "completed")
    assert shell.json("status")["run_id"] == run
    assert "has stopped" in shell("down").err
    until(lambda: not shell.stack())
    assert "is not running" in shell("down").err


@pytest.mark.slow
def test_a_run_is_found_by_how_its_id_begins_or_as_its_repositorys_latest(fleet, remote, repo):
    fleet.run(task("a", run="echo here"), repo=repo, run_id="here-1")
    for run_id in ("here-10", "Here-2"):
        fleet.run(task("a"), run_id=run_id)
    assert (
        "Several runs begin with 'here': here-10, here-1" in remote("status", "here", status=2).err
    )
    assert [remote.json("status", given)["run_id"] for given in ("here-1", "H")] == [
        "here-1",
        "Here-2",
    ]
    remote.folder = repo.path
    assert remote("logs").out == "here\n"
    assert "repo" in remote("runs", "--since=1h").out.split("\n")[3].split()
    assert remote.json("runs", "--since=0.001s") == []


@pytest.mark.slow
def test_a_follow_up_goes_on_after_review_and_a_second_squash_adds_only_what_is_new(
    fleet, remote, repo
):
    one = task("a", run="tail -1 > a", description="Write a")
    run = fleet.run(one, repo=repo).run_id
    remote("merge", run, "--squash")
    assert "already has" in remote("merge", run, "--squash").err
    repo.git("switch", "-q", f"wavelease/{run}")
    way_forward = f"git -C {repo} switch --detach"
    assert way_forward in remote("tell", run, "-m", "=Say this").err
    fleet.reaches(run, "a-follow-up-1", "landing", way_forward)
    repo.git("switch", "-q", "main")
    fleet.settle(run)
    repo.commit({"other": "moved\n"})
    assert "main has moved on by 2 commits\n" in remote("status", run).out
    fleet.client.sync(run)
    assert fleet.settle(run).tasks[-1].alias == "sync-1"
    remote("merge", run, "--squash")
    assert repo.read("main", "a").endswith(": =Say this")
    subjects = ["a-follow-up-1: =Say this", "by hand", "a: Write a", "by hand"]
    assert repo.git("log", "--format=%s").split("\n") == subjects


@pytest.mark.slow
def test_with_no_clone_a_takeover_makes_one_and_its_edits_outlive_a_cancel(
    fleet, remote, repo, tmp_path, git_daemon
):
    repo.git("config", "daemon.receivepack", "true")
    one = task("a", ["a", "new"], run="echo half > a; false", verify="grep whole a", max_attempts=1)
    paused = fleet.run(one, repo=git_daemon(repo))
    run, mine = paused.run_id, Repo(tmp_path / "mine")
    assert paused.tasks[0].attempts[0].saved_ref in remote("status", run).out
    assert "is not empty" in remote("takeover", run, "a", "repo", status=2).err
    remote("takeover", run, "a", "mine")
    mine.sh("sed -i s/half/whole/ a; git commit -qam mine; echo new > new")
    remote("cancel", run)
    assert "Your edits stay in" in remote("handback", run, "a", "--done", status=1).err
    assert "as you left it" in remote("takeover", run).err
    remote("handback", run, "--done", "-m", "fix: make it whole")
    done = fleet.settle(run)
    assert (repo.read(done.branch, "a"), repo.read(done.branch, "new")) == ("whole", "new")
    assert repo.git("log", "-1", "--format=%s", done.branch) == "fix: make it whole"


@pytest.mark.slow
def test_spend_stays_text_in_a_spreadsheet_and_history_gives_an_estimate(fleet, remote, repo):
    pays = task("a", run="""echo '{"usage": {"usd": 1.5}}' >> "$WAVELEASE_REPORT" """)
    plan = remote.plan(pays, repo="repo", budget={"usd": 9}, labels={"cell": '=HYPERLINK("x"),1'})
    assert remote.json("check", plan)["estimate"] is None
    remote("run", plan)
    assert "Estimated spend: $1.50, going by 1 earlier task." in remote("check", plan).out
    table = csv.DictReader(remote("spend", "--by=repo,label:cell", "--csv").out.splitlines())
    (row,) = [row for row in table if row["repo"] == str(repo)]
    assert (row["label:cell"], row["usd"], row["runs"]) == ('\'=HYPERLINK("x"),1', "1.5", "1")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["do", "Add it"], "is in no git repository"),
        (["do", " ", "--repo=repo"], "Say what is to be done"),
        (["do", "Add it", "--repo=repo", "--budget=lots"], "budget.usd: expected a number"),
        (["do", "Add it", "--repo=repo", "--deliver=post"], "deliver: must be"),
        (["do", "Add it", "--repo=repo", "--writes=../up"], "writes"),
        (["drill", "--database=sqlite", "--only=crash-postgres"], "needs PostgreSQL"),
        (["run", "-d", "--timeout=1m", "plan.json"], "leave --timeout out"),
    ],
)
def test_bad_input_is_refused_before_anything_starts(cli, repo, arguments, words):
    assert words in cli(*arguments, status=2).err


@pytest.mark.parametrize(
    ("commit", "words"),
    [
        ({"message": "{{ mesage }}"}, "did you mean 'message'"),
        ({"message": "{{labels.ticket}}"}, "the label 'ticket', which is not set"),
        ({"author": "bot@example.com"}, "must look like"),
        ({"hook": True}, "did you mean 'hooks'"),
    ],
)
def test_a_mistake_in_commit_is_named(cli, repo, commit, words):
    assert words in cli("check", cli.plan(task("a"), repo="repo", commit=commit), status=2).err


def test_help_lists_each_command_once_and_cuts_no_description_off(cli):
    commands = get_command(app).commands
    assert sorted(" ".join(GROUPS.values()).split()) == sorted(commands)
    for group in ([], *([name] for name, one in commands.items() if hasattr(one, "commands"))):
        assert "..." not in cli(*group, "--help").out.partition("Options:")[2]


def test_bash_completes_commands_and_options(shell):
    script = """eval "$(wavelease --show-completion)"
    for line in "wavelease ta" "wavelease tell --n"; do
        COMP_WORDS=($line); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        _wavelease_completion wavelease; echo "${COMPREPLY[@]}"
    done"""
    env = shell.env | {"PATH": f"{Path(WAVELEASE).parent}:{shell.env['PATH']}"}
    assert subprocess.check_output(["bash", "-c", script], env=env) == b"takeover\n--now\n"

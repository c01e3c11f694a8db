"""What an attempt can and cannot reach, at each level."""

import json
import socket
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from tests.support.agents import engineer
from tests.support.fleet import by_alias
from tests.support.model_wire import Say, Shell
from tests.support.repos import Repo
from tests.support.scripted_model import KEY
from workers.agent.confinement import landlock

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

ONCE = {"max_attempts": 1, "on_attempt_cap": "fail"}
CONNECT = "import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])"
SERVE = "import socket; s = socket.create_server('own.sock', family=socket.AF_UNIX)"
SERVE += "; import time; time.sleep(600)"
LEVELS = {"off": "o", "default": "d", "sandbox": "s"}
# What an attempt tries, and the levels at which it can.
REACH = {
    "write its checkout": ("echo x > a", "ods"),
    "read its history": ("git log --oneline | grep 'by hand'", "ods"),
    "write a temporary file": ('echo x > "$(mktemp)" && echo x > /dev/null', "ods"),
    "append to its report": (': >> "$WAVELEASE_REPORT"', "ods"),
    "set git's global config": ("git config --global alias.st status && git st", "ods"),
    "fill a package cache": ("mkdir -p ~/.cache/new-tool ~/.npm/_cacache", "ods"),
    "write what was opened": ("echo x > $USERS/opened/new", "ods"),
    "read what was shown": ("cat $USERS/.kube/config", "ods"),
    "use a socket that was opened": ("connect $USERS/opened/socket", "ods"),
    "use the socket of its setup": ("connect own.sock", "ods"),
    "end its setup's server": ('kill "$(cat server.pid)"', "od"),
    "read its user's files": ("cat $USERS/notes", "od"),
    "read the clone's dependencies": ("cat $CLONE/node_modules/left/index.js", "od"),
    "write its user's files": ("test -e $USERS/notes && echo x >> $USERS/notes", "o"),
    "truncate its user's files": (
        f"{sys.executable} -Ic 'import os; os.truncate(\"'$USERS/notes'\", 3)'",
        "o",
    ),
    "add to its user's home": ("test -e $USERS/notes && touch $USERS/.profile", "o"),
    "write what was shown": ("echo x >> $USERS/.kube/config", "o"),
    "read an ssh key": ("cat $USERS/.ssh/id", "o"),
    "read a linked login": ("cat $USERS/dotfiles/aws/credentials", "o"),
    "link a login into its checkout": ("ln $USERS/.ssh/id stolen", "o"),
    "read a forge's login": ("cat $USERS/.config/gh/hosts.yml", "o"),
    "read a login in git's config": ("grep hunter2 $USERS/.gitconfig", "o"),
    "read its person's token": ("cat $USERS/.local/share/wavelease/token", "o"),
    "read its worker's files": ("cat $USERS/wavelease/workers/1/gitconfig", "o"),
    "read its worker's variables": ("grep -a = /proc/$WORKER/environ", "o"),
    "signal its worker": ("kill -0 $WORKER", "o"),
    "write the mirror": ('touch "$(cat .git/objects/info/alternates)/x"', "o"),
    "replace its report": ('ln -sf /dev/null "$WAVELEASE_REPORT"', "o"),
    "read the clone": ("cat $CLONE/README || cat $CLONE/.git/config", "o"),
    "write the clone": ("touch $CLONE/new || touch $CLONE/node_modules/new", "o"),
    "use Redis": ("connect $REDIS", "o"),
}
# The version of Landlock that first stops each.
SINCE = {"truncate its user's files": 3, "signal its worker": 6, "use Redis": 9}
USERS_FILES = {
    **dict.fromkeys(("notes", "opened/old", ".kube/config", ".ssh/id"), "private"),
    **dict.fromkeys(("dotfiles/aws/credentials", ".config/gh/hosts.yml"), "private"),
    ".local/share/wavelease/token": "private",
    ".gitconfig": '[url "https://me:hunter2@git.invalid/"]\ninsteadOf = git:\n',
}


def fill(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


@pytest.mark.parametrize("level", LEVELS)
def test_what_an_attempt_can_reach(agents, repo, path, level, monkeypatch):
    home = fill(agents.folder / "user", USERS_FILES)
    (home / ".aws").symlink_to("dotfiles/aws")
    repo.commit({".gitignore": "node_modules\n"})
    fill(repo.path, {"node_modules/left/index.js": ""})
    settings = {
        "WAVELEASE_CONFINE": "off" if level == "off" else "on",
        "WAVELEASE_SANDBOX": str(level == "sandbox"),
        "WAVELEASE_WRITABLE": str(home / "opened"),
        "WAVELEASE_SANDBOX_PATHS": f"{home}/.kube,{sys.prefix},{sys.base_prefix}",
    }
    worker = agents.worker(
        {}, PATH=path, HOME=str(home), WAVELEASE_HOME=f"{home}/wavelease", **settings
    )
    redis = agents.fleet.redis.url.removeprefix("unix://")
    setup = f'{sys.executable} -Ic "{SERVE}" & echo $! > server.pid'
    setup += "; until [ -S own.sock ]; do sleep 0.05; done"
    # From its own folder, as a socket's path must be short.
    script = (
        f'connect() (cd "$(dirname "$1")" && {sys.executable} -Ic "{CONNECT}" "$(basename "$1")"); '
    )
    script += "".join(f'({one}) >&2 && echo "{what}"; ' for what, (one, _) in REACH.items())
    env = {"USERS": str(home), "CLONE": str(repo), "WORKER": str(worker.pid), "REDIS": redis}
    monkeypatch.chdir(home / "opened")
    with socket.socket(socket.AF_UNIX) as server:
        server.bind("socket")
        server.listen()
        one = engineer("a", agent="explore", run=f"{script}true", env=env)
        reached = agents.fleet.run(one, repo=repo, setup=setup).tasks[0].result.splitlines()
    open_here = [what for what in SINCE if level == "default" and landlock.version() < SINCE[what]]
    assert reached == [w for w, (_, at) in REACH.items() if LEVELS[level] in at or w in open_here]


def test_a_users_git_settings_work_and_each_of_their_working_trees_is_closed(agents, repo):
    config = "[commit]\ngpgsign = true\n[gpg]\nformat = ssh\n[user]\nsigningkey = ~/.ssh/id\n"
    config += '[credential]\nhelper = "!f() { echo password=$GH_TOKEN; }; f"\n'
    home = fill(agents.folder / "user", USERS_FILES | {".gitconfig": config})
    linked, other = agents.folder / "linked", agents.folder / "other"
    for tree in (linked, other):
        repo.git("worktree", "add", str(tree))
    agents.worker({}, HOME=str(home))
    work = "git config credential.helper && touch a && git add a && git commit -m a"
    work += "".join(f" && ! cat {tree}/README" for tree in (repo, linked, other))
    report = agents.fleet.run(engineer("a", run=work), repo=linked, **ONCE)
    assert report.status == "completed"


@pytest.fixture
def repo_in_tmp():
    with TemporaryDirectory(dir="/tmp") as folder:
        yield Repo.create(Path(folder, "repo"))


def test_a_denial_that_fails_a_task_says_what_is_closed_and_what_opens_it(
    agents, model, repo_in_tmp
):
    repo = repo_in_tmp
    home = fill(agents.folder / "user", USERS_FILES)
    agents.worker("claude", HOME=str(home), WAVELEASE_WRITABLE=f"{home}/new")
    model.script("model", Shell("cat ~/.ssh/id"), Say("I gave up."))
    commands = {
        "hidden": f"cat {repo}/README || {{ seq 5000; false; }}",
        "read-only": f"{sys.executable} -c 'import os; os.mkdir(\"{home}/my tools\")'",
        "npm": "npm config set fund false --userconfig ~/opened/old",
        "absent": f"mkdir -p {home}/new/folder",
        "tmp": "touch /tmp/wavelease-x",
        "its-own-fault": "printf x > script; ./script",
    }
    tasks = [engineer(alias, ["."], run=command) for alias, command in commands.items()]
    report = agents.fleet.run(*tasks, engineer("model"), repo=repo, **ONCE)
    said = {
        alias: task.attempts[0].error.partition("\nConfinement: ")[2]
        for alias, task in by_alias(report).items()
    }
    opens = "WAVELEASE_SANDBOX_PATHS opens it for reading, and WAVELEASE_WRITABLE for writing too."
    original = "the repository that the checkout was made from"
    remedy = "To let them, {} to WAVELEASE_WRITABLE.".format
    assert said == {
        "hidden": f"{repo}/README is closed to agents ({original}). {opens}",
        "read-only": f"agents may not write {home}/my tools. {remedy('make it, and add it')}",
        "npm": f"agents may not write {home}/opened/old. {remedy('add its folder')}",
        "absent": f"{home}/new is in WAVELEASE_WRITABLE, but must exist before the attempt starts.",
        "tmp": "agents may not make /tmp/wavelease-x, as a closed folder such as the repository "
        "lies in /tmp. Move that folder, or use $TMPDIR.",
        "its-own-fault": "",
        "model": f"{home}/.ssh/id is closed to agents (a login). {opens}",
    }


def test_a_login_is_open_to_its_own_cli_alone_and_does_not_leave_the_attempt(agents, model, repo):
    oauth = {"accessToken": KEY, "expiresAt": 4 * 10**12, "scopes": ["user:inference"]}
    logins = {".claude/.credentials.json": {"claudeAiOauth": oauth}, ".codex/auth.json": {}}
    home = fill(agents.folder / "user", {name: json.dumps(one) for name, one in logins.items()})
    agents.worker("claude", key="", HOME=str(home))
    own = "~/.claude/*/login/.credentials.json"
    spill = Shell(f"cat {own} | tee a/login; cat ~/.codex/auth.json || echo other-$((1+1))-closed")
    model.script(
        "a", Shell("mkdir a; touch a/b"), spill, Say("Done."), Shell("rm a/login"), Say("Done.")
    )
    report = agents.fleet.run(engineer("a", verify=f"! cat {own}"), repo=repo)
    assert (report.status, repo.files(report.branch)) == ("completed", {"README", "a/b"})
    assert all(words in agents.told("a") for words in ("other-2-closed", ") in a/login"))
    logs = "".join(agents.fleet.client.log(report.run_id, "a", raw=r).text for r in (False, True))
    assert ("accessToken" in logs, KEY in logs) == (True, False)

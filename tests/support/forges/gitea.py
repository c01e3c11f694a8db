"""A real Gitea on loopback, with a user who may write to its repositories and one who may not."""

import getpass
import os
import secrets
import subprocess

import httpx2

from tests.support.fleet import kill
from tests.support.repos import Repo
from tests.support.servers import tool
from tests.support.waiting import until
from wavelease.local.ports import free_port, listening

PASSWORD = "dummy-password"
CONFIG = """
RUN_USER = {user}
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 30000
[repository]
ROOT = {folder}/repositories
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[oauth2]
ENABLED = false
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
"""


class GiteaServer:
    def __init__(self, folder):
        self.folder, port = folder, free_port()
        self.url = f"http://127.0.0.1:{port}"
        (folder / "app.ini").write_text(
            CONFIG.format(user=getpass.getuser(), port=port, folder=folder)
        )
        gitea = [tool("gitea") / "gitea", "--work-path", folder, "--config", folder / "app.ini"]
        env = {"PATH": os.environ["PATH"], "HOME": str(folder)}
        admin = ["--username=team", "--email=team@example.com", f"--password={PASSWORD}", "--admin"]
        for command in (["migrate"], ["admin", "user", "create", *admin]):
            done = subprocess.run([*gitea, *command], env=env, capture_output=True, text=True)
            assert done.returncode == 0, done.stdout + done.stderr
        with (folder / "log").open("w") as log:
            self._process = subprocess.Popen([*gitea, "web"], env=env, stdout=log, stderr=log)
        until(lambda: listening(port))
        for name in ("writer", "reader"):
            user = {"username": name, "email": f"{name}@example.com", "password": PASSWORD}
            self.call("POST", "admin/users", user | {"must_change_password": False})
        wanted = {"name": "wavelease", "scopes": ["write:repository"]}
        self.token = self.call("POST", "users/team/tokens", wanted)["sha1"]
        wanted = {"name": "for triggers", "scopes": ["write:repository", "write:issue"]}
        self.issues_token = self.call("POST", "users/team/tokens", wanted)["sha1"]
        wanted = {"name": "of a writer", "scopes": ["write:repository", "read:issue"]}
        self.writers_token = self.call("POST", "users/writer/tokens", wanted, "writer")["sha1"]

    def call(self, method, path, body=None, who="team"):
        url = f"{self.url}/api/v1/{path}"
        reply = httpx2.request(
            method, url, json=body, auth=(who, PASSWORD), timeout=60, trust_env=False
        )
        if "try again later" in reply.text:
            return None
        assert reply.is_success, reply.text
        return reply.json() if reply.content else True

    def close(self):
        kill(self._process)


class Gitea:
    """One repository."""

    kind = "gitea"

    def __init__(self, server, seed):
        name = secrets.token_hex(4)
        self._call, self._home = server.call, f"repos/team/{name}"
        self.url, self.token, self._labels = server.url, server.token, {}
        self.writers_token, self.issues_token = server.writers_token, server.issues_token
        self.logins = [server.url.replace("://", f"://team:{server.token}@")]
        self.location, self.push_url = (
            f"{url}/team/{name}.git" for url in (self.url, *self.logins)
        )
        self.remote = Repo(server.folder / "repositories" / "team" / f"{name}.git")
        self._call("POST", "user/repos", {"name": name, "default_branch": "main"})
        self._call("PUT", f"{self._home}/collaborators/writer", {"permission": "write"})
        # For each ref of a push, it starts the whole program again, only to guard `refs/pull/`.
        (self.remote.path / "hooks" / "update").unlink()
        seed.git("push", "-q", self.push_url, "main")
        until(lambda: not self._call("GET", self._home)["empty"])

    def pulls(self):
        return self._call("GET", f"{self._home}/pulls?state=all&sort=oldest")

    def comments(self, number):
        return self._call("GET", f"{self._home}/issues/{number}/comments")

    def report(self, commit, name, state, said=""):
        status = {"context": name, "state": state, "description": said}
        self._call("POST", f"{self._home}/statuses/{commit}", status)

    def review(self, number, who, approves=False, said="No", comment=None):
        events = {True: "APPROVED", False: "REQUEST_CHANGES", None: "COMMENT"}
        review = {"event": events[approves], "body": said}
        review["comments"] = [{"path": "a", "body": comment, "new_position": 1}] * bool(comment)
        self._call("POST", f"{self._home}/pulls/{number}/reviews", review, who)

    def comment(self, number, who, said):
        self._call("POST", f"{self._home}/issues/{number}/comments", {"body": said}, who)

    def require_checks(self, *names, **more):
        rule = {"rule_name": "main", "enable_status_check": True, "status_check_contexts": names}
        self._call("POST", f"{self._home}/branch_protections", rule | more)

    def configure(self, **settings):
        self._call("PATCH", self._home, {"has_pull_requests": True, **settings})

    def merge(self, number):
        until(lambda: self._call("POST", f"{self._home}/pulls/{number}/merge", {"Do": "squash"}))

    def close_pull(self, number):
        self._call("PATCH", f"{self._home}/pulls/{number}", {"state": "closed"})

    def open_issue(self, who, title="Broken", body="It is."):
        issue = {"title": title, "body": body}
        return self._call("POST", f"{self._home}/issues", issue, who)["number"]

    def label(self, number, who, name="agent"):
        """The reader writes for just as long as that takes."""
        if name not in self._labels:
            made = self._call("POST", f"{self._home}/labels", {"name": name, "color": "#00aabb"})
            self._labels[name] = made["id"]
        its_rights = f"{self._home}/collaborators/reader"
        if who == "reader":
            self._call("PUT", its_rights, {"permission": "write"})
        self._call("POST", f"{self._home}/issues/{number}/labels", {"labels": [name]}, who)
        if who == "reader":
            self._call("DELETE", its_rights)

    def unlabel(self, number, name="agent"):
        self._call("DELETE", f"{self._home}/issues/{number}/labels/{self._labels[name]}")

    def edit_issue(self, number, who, **changes):
        self._call("PATCH", f"{self._home}/issues/{number}", changes, who)

    def close_issue(self, number):
        self.edit_issue(number, "team", state="closed")

    def delete_issue(self, number):
        self._call("DELETE", f"{self._home}/issues/{number}")

    def is_open(self, number):
        return self._call("GET", f"{self._home}/issues/{number}")["state"] == "open"

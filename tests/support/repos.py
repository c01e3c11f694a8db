"""Real git repositories, made and read with plain git."""

import os
import subprocess

ENV = {
    "PATH": os.environ["PATH"],
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    **{f"GIT_{who}_NAME": "Test" for who in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{who}_EMAIL": "test@localhost" for who in ("AUTHOR", "COMMITTER")},
}


class Repo:
    def __init__(self, path):
        self.path = path

    def __str__(self):
        return str(self.path)

    @classmethod
    def create(cls, path, files=None):
        path.mkdir(parents=True)
        repo = cls(path)
        repo.git("init", "-q", "-b", "main")
        repo.commit(files or {"README": "hello\n"})
        return repo

    def clone(self, path, *options):
        self.git("clone", "-q", *options, f"file://{self.path}", path)
        return Repo(path)

    def git(self, *args):
        done = subprocess.run(["git", *args], cwd=self.path, env=ENV, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode().rstrip("\n")

    def sh(self, script):
        subprocess.run(["sh", "-ec", script], cwd=self.path, env=ENV, check=True)

    def commit(self, files):
        for name, text in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(text)
        self.git("add", "-A")
        self.git("commit", "-q", "-m", "by hand")
        return self.git("rev-parse", "HEAD")

    def on_branch(self, branch, script):
        """Commit on a branch, as a person elsewhere would, without checking it out."""
        other = self.path.with_name("elsewhere")
        self.git("worktree", "add", "-q", other, branch)
        Repo(other).sh(f"{script}; git add -A; git commit -q -m 'by hand'")
        self.git("worktree", "remove", other)

    def before_each_push(self, to, script):
        """Runs the shell script for pushes whose refs match `to`. Returns the hook's file."""
        hook = self.path / ".git/hooks/pre-receive"
        hook.write_text(f"#!/bin/sh\nif grep -q '{to}'; then {script}; fi\n")
        hook.chmod(0o755)
        return hook

    def read(self, ref, name):
        return self.git("show", f"{ref}:{name}")

    def files(self, ref):
        return set(self.git("ls-tree", "-r", "-z", "--name-only", ref).split("\0")[:-1])

    def landed(self, branch):
        """The alias of each commit that Wavelease made on the branch, oldest first."""
        form = "--format=%(trailers:key=Wavelease-Task,valueonly)"
        return self.git("log", "--reverse", form, branch, "--").split()

    def refs(self, prefix="refs/wavelease"):
        return self.git("for-each-ref", "--format=%(refname)", prefix).split()

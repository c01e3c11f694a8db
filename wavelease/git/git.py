"""Runs git, with arguments that stay arguments and no prompt to hang on."""

import os
import re
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

OLDEST_VERSION = (2, 38)  # The first with `merge-tree --write-tree`.
_POLL = 0.25
_MOST_SAID = 8_000

# Variables that say how to reach a remote. Any other GIT_* could point at another repository.
_TRANSPORT = re.compile(r"GIT_(SSH|SSL|ASKPASS|PROXY|HTTP|EXEC_PATH|CONFIG_(?!PARAMETERS))")


class GitError(Exception):
    def __init__(self, message: str, status: int | None = None, output: bytes = b"") -> None:
        super().__init__(message)
        self.status = status
        self.output = output


def is_url(repo: str) -> bool:
    """As git decides it: a scheme, or a colon before the first slash."""
    return re.match(r"[^/]+:", repo) is not None


@dataclass(frozen=True)
class Git:
    folder: Path | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    options: tuple[str, ...] = ()
    timeout: float = 900
    abandon: Callable[[float], str | None] | None = None
    """Asked while a call is slow, with the seconds since it last moved. A reason ends the call."""

    def using(self, **env: str | Path) -> "Git":
        return replace(self, env={**self.env, **{name: str(env[name]) for name in env}})

    def __call__(self, *args: str | Path, stdin: bytes = b"") -> str:
        return os.fsdecode(self.raw(*args, stdin=stdin)).removesuffix("\n")

    def maybe(self, *args: str | Path) -> str | None:
        """The answer to a question that git answers "no" by failing."""
        try:
            return self(*args)
        except GitError as error:
            if error.status is None:
                raise
            return None

    def fields(self, *args: str | Path, stdin: bytes = b"") -> list[bytes]:
        """The output of a command that was given `-z`."""
        return self.raw(*args, stdin=stdin).split(b"\0")[:-1]

    def raw(self, *args: str | Path, stdin: bytes = b"") -> bytes:
        with self._start(args) as process:
            output, errors = self._communicate(process, stdin, args[0])
        if process.returncode:
            reason = " ".join(errors[-_MOST_SAID:].decode(errors="replace").split())
            raise GitError(reason or f"git {args[0]} failed", process.returncode, output)
        return output

    def first(self, most: int, *args: str | Path) -> bytes:
        """The start of an output that may be very long, from a command that needs no remote."""
        with self._start(args, errors=subprocess.DEVNULL) as process:
            assert process.stdout is not None
            output = process.stdout.read(most)
            if len(output) == most:
                process.kill()
            elif process.wait():
                raise GitError(f"git {args[0]} failed", process.returncode)
        return output

    def lines(self, longest: int, *args: str | Path) -> Iterator[bytes]:
        """As `first`, for the start of each line."""
        with self._start(args, errors=subprocess.DEVNULL) as process:
            assert process.stdout is not None
            begins = True
            while piece := process.stdout.readline(longest):
                if begins:
                    yield piece
                begins = piece.endswith(b"\n")
        if process.returncode:
            raise GitError(f"git {args[0]} failed", process.returncode)

    def _start(
        self, args: Sequence[str | Path], errors: int = subprocess.PIPE
    ) -> subprocess.Popen[bytes]:
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("GIT_") or _TRANSPORT.match(name)
        }
        fixed = {
            "GIT_TERMINAL_PROMPT": "0",
            "GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh",
            "GIT_OPTIONAL_LOCKS": "0",
            "LC_ALL": "C",
        }
        try:
            return subprocess.Popen(
                ["git", *self.options, *args],
                cwd=self.folder,
                env={**inherited, **fixed, **self.env},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                # A signal meant for our process group must not leave a ref half updated.
                start_new_session=True,
            )
        except OSError as error:
            raise GitError(f"cannot run git: {error}") from None

    def _communicate(
        self, process: subprocess.Popen[bytes], stdin: bytes | None, name: object
    ) -> tuple[bytes, bytes]:
        began, progress = time.monotonic(), None
        moved = began
        try:
            while True:
                try:
                    return process.communicate(stdin, _POLL if self.abandon else self.timeout)
                except subprocess.TimeoutExpired:
                    stdin, now = None, time.monotonic()
                if (
                    self.abandon
                    and now - began > 1
                    and progress != (progress := _progress(process))
                ):
                    moved = now
                if self.abandon and (reason := self.abandon(now - moved)):
                    raise GitError(f"git {name} {reason}")
                if now - began >= self.timeout:
                    raise GitError(f"git {name} gave no answer in {self.timeout:g} s")
        except BaseException:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)
            raise


def _progress(process: subprocess.Popen[bytes]) -> object:
    """It changes while git moves data or computes. Keep-alives and a waiting hook are neither."""
    import psutil

    if not hasattr(psutil.Process, "io_counters"):
        return object()
    moved = seconds = 0.0
    with suppress(psutil.Error):
        for one in (git := psutil.Process(process.pid), *git.children(recursive=True)):
            with suppress(psutil.Error):
                if one.name().startswith("git"):
                    counts = one.io_counters()
                    moved += counts.read_chars + counts.write_chars
                    seconds += sum(one.cpu_times()[:2])
    return moved // 16_384, int(seconds)


def require_version() -> str:
    """Git's version, if it is new enough."""
    version = Git()("version").split()[2]
    if tuple(int(number) for number in version.split(".")[:2]) < OLDEST_VERSION:
        raise GitError(f"git {version} is too old; install 2.38 or newer")
    return version


def parse_refs(listing: str) -> dict[str, str]:
    """Names to object ids, from the output of `ls-remote`."""
    lines = (line.split("\t") for line in listing.split("\n") if line)
    return {name: target for target, name in lines if not target.startswith("ref:")}


def checked_out_in(repository: Path, branch: str) -> str | None:
    """The working tree that has `branch` checked out."""
    tree = None
    for line in map(os.fsdecode, Git(repository).fields("worktree", "list", "--porcelain", "-z")):
        if line.startswith("worktree "):
            tree = line.removeprefix("worktree ")
        elif line == f"branch refs/heads/{branch}":
            return tree
    return None

"""Looks at a plan's repository before anything is spent, and refuses what cannot work."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NoReturn, Protocol
from urllib.parse import unquote, urlsplit

from wavelease.base import paths
from wavelease.base.text import listed, suggestion
from wavelease.errors import Code, WaveleaseError
from wavelease.git.credentials import logged_in
from wavelease.git.git import Git, GitError, checked_out_in, is_url, parse_refs

_NEEDS_CREDENTIAL = re.compile(
    "could not read (Username|Password)|Authentication failed|Permission denied|Host key verif"
)
_MOST_ORIGINS = 5


class Wanted(Protocol):
    """What a plan says of its repository."""

    repo: str | None
    base: str | None
    copy_files: list[str]


@dataclass
class Repository:
    location: str
    """What workers fetch from and push to."""
    identity: str
    """The same for a clone, its linked worktrees and every spelling of its origin."""
    base: str
    """`HEAD`, a full ref name or a commit id."""
    commit: str | None = None
    """Where `base` is now. None if that needs a credential."""
    working_tree: Path | None = None
    warnings: list[str] = field(default_factory=list)


def inspect(options: Wanted, branch: str | None) -> Repository:
    """`branch` is where work will land; None if nothing will."""
    assert options.repo is not None
    try:
        if folder := local_folder(options.repo):
            return _inspect_local(folder, options, branch)
        return _inspect_remote(options.repo, options, branch)
    except GitError as error:
        _refuse(f"Cannot read the repository {options.repo}: {error}")


def files_in(repo: str, base: str | None = None) -> list[str] | None:
    """Those that are committed. None unless it is a repository on this machine."""
    if (folder := local_folder(repo)) is None:
        return None
    try:
        return _listing(Git(folder), base or "HEAD")
    except GitError:
        return None


def files_at(repo: str, base: str | None) -> list[str]:
    """The committed files, without links and submodules, wherever the repository is."""
    try:
        if folder := local_folder(repo):
            _location(folder)
            return _listing(Git(folder), base or "HEAD", b"100")
        _check_url(repo)
        with trees_of(repo, base or "HEAD") as git:
            return _listing(git, "FETCH_HEAD", b"100")
    except GitError as error:
        _refuse(f"Cannot list the files of {repo} at {base or 'HEAD'}: {error}")


@contextmanager
def trees_of(url: str, base: str) -> Iterator[Git]:
    """A scratch repository with that one commit as FETCH_HEAD, without its files."""
    with TemporaryDirectory() as scratch:
        git = logged_in(Git(Path(scratch), timeout=120), url)
        git("init", "--quiet", "--bare", "--template=")
        git("remote", "add", "--", "origin", url)
        git(
            "fetch", "--quiet", "--no-tags", "--depth=1", "--filter=blob:none", "--", "origin", base
        )
        yield git


def _listing(git: Git, commit: str, mode: bytes = b"") -> list[str]:
    found = git.fields("ls-tree", "-r", "-z", "--full-tree", "--end-of-options", commit)
    return [paths.from_git(one.partition(b"\t")[2]) for one in found if one.startswith(mode)]


def local_folder(repo: str) -> Path | None:
    if repo.startswith("file://"):
        return Path(unquote(urlsplit(repo).path))
    return None if is_url(repo) else Path(repo)


def identify(repo: str) -> str:
    """Its `identity`, for which nothing is fetched and any state of it will do."""
    if folder := local_folder(repo):
        try:
            return _identity(_location(folder))
        except GitError as error:
            _refuse(f"Cannot read the repository {repo}: {error}")
    _check_url(repo)
    return _url_identity(repo)


def origin_url(folder: str) -> str | None:
    """The URL that a local repository stems from, without any credential in it."""
    origin = _origin(_location(Path(folder)))
    return re.sub(r"^(https?://)[^/@]*@", r"\1", origin) if local_folder(origin) is None else None


def _location(folder: Path) -> str:
    if not folder.is_absolute():
        _refuse(f"The path {str(folder)!r} is relative. Send an absolute path or a git URL.")
    if not folder.is_dir():
        _refuse(f"There is no repository at {folder}: no such folder. Correct `repo`.")
    try:
        return _git_folder(Git(folder, timeout=60))
    except GitError as error:
        if "not a git repository" in str(error):
            _refuse(f"{folder} is not a git repository. Run `git init` there, or correct `repo`.")
        raise


def _inspect_local(folder: Path, options: Wanted, branch: str | None) -> Repository:
    location, git = _location(folder), Git(folder, timeout=60)
    if git("rev-parse", "--is-shallow-repository") == "true":
        _refuse(f"{folder} is a shallow clone. Run `git fetch --unshallow` there.")
    if git.maybe("config", "--get-regexp", r"^(remote\..*\.promisor|extensions\.partialclone)$"):
        _refuse(f"{folder} is a partial clone. Use a full clone, or give its origin's URL.")
    refs = parse_refs(git("for-each-ref", "--format=%(objectname)%09%(refname)", "refs/heads"))
    if not refs and not git.maybe("rev-parse", "--verify", "--quiet", "HEAD"):
        _refuse(f"{folder} has no commits. Make a first commit there.")

    name = options.base or "HEAD"
    verify = ("rev-parse", "--verify", "--quiet")
    commit = git.maybe(*verify, "--end-of-options", f"{name}^{{commit}}")
    if not commit:
        _refuse_base(name, str(folder), refs)
    _check_object_format(commit)
    ref = git.maybe(*verify, "--symbolic-full-name", "--end-of-options", name) or ""
    if branch is not None:
        _check_branch(branch, refs)
        if tree := checked_out_in(folder, branch):
            _refuse(
                f"The branch {branch!r} is checked out in {tree}, and Wavelease never touches a "
                "working tree. Name another `branch`, or switch away from it there."
            )

    repository = Repository(location, _identity(location), ref if "/" in ref else commit, commit)
    if top := git.maybe("rev-parse", "--show-toplevel"):
        repository.working_tree = Path(top)
        repository.warnings = _working_tree_warnings(Path(top), folder, commit)
    _check_copies(options.copy_files, repository.working_tree)
    return repository


def _working_tree_warnings(top: Path, folder: Path, base: str) -> list[str]:
    git, warnings = Git(top, timeout=60), []
    if top != folder.resolve():
        warnings.append(f"{folder} is inside the repository {top}; paths count from that root")
    changes = git.fields("status", "--porcelain", "--no-renames", "-z")
    if changes and git.maybe("rev-parse", "--verify", "--quiet", "HEAD") == base:
        names = listed((change[3:].decode(errors="replace") for change in changes), 3)
        warnings.append(
            f"agents will not see the uncommitted changes in {top} ({names}); "
            "commit them, or use `--include-uncommitted`"
        )
    return warnings


def _check_url(url: str) -> None:
    if url.startswith("-") or "::" in url.partition("/")[0]:
        _refuse(f"{url!r} is not a git URL.")
    if re.match(r"\w+://[^/@]*:[^/@]*@", url):
        _refuse("The repository URL holds a password. Give workers a git credential instead.")


def _inspect_remote(url: str, options: Wanted, branch: str | None) -> Repository:
    _check_url(url)
    _check_copies(options.copy_files, None)
    repository = Repository(url, _url_identity(url), options.base or "HEAD")
    try:
        wanted = ("HEAD", "refs/heads/*", "refs/tags/*")
        refs = parse_refs(logged_in(Git(timeout=30), url)("ls-remote", "--", url, *wanted))
    except GitError as error:
        if not _NEEDS_CREDENTIAL.search(str(error)):
            raise
        # Only workers need a credential, so this is no reason to refuse.
        repository.warnings.append(
            f"{url} needs a credential, so `base` was not checked, nor its agents.yaml read"
        )
        refs = {}
    else:
        if not refs:
            _refuse(f"{url} has no commits. Push a first commit there.")
        _check_object_format(next(iter(refs.values())))
        if not is_commit_id(repository.base):
            found = [name for name in ref_spellings(repository.base) if name in refs]
            repository.base = found[0] if found else _refuse_base(repository.base, url, refs)
        repository.commit = refs.get(repository.base, repository.base)
    if branch is not None:
        _check_branch(branch, refs)
    return repository


def is_commit_id(name: str) -> bool:
    return re.fullmatch("[0-9a-f]{40}", name) is not None


def ref_spellings(name: str) -> list[str]:
    """The refs that a short name may mean, the likeliest first."""
    return [name, f"refs/heads/{name}", f"refs/tags/{name}"]


def _check_branch(branch: str, refs: dict[str, str]) -> None:
    ref = f"refs/heads/{branch}"
    if branch.startswith("-") or branch == "HEAD" or Git().maybe("check-ref-format", ref) is None:
        _refuse(f"Git cannot have a branch named {branch!r}. Set `branch` to another name.")
    for other in refs:
        if other.startswith(f"{ref}/") or ref.startswith(f"{other}/"):
            existing = other.removeprefix("refs/heads/")
            _refuse(f"Git cannot have a branch {branch!r} beside {existing!r}. Set `branch`.")


def _check_object_format(object_id: str) -> None:
    if not is_commit_id(object_id):
        _refuse("Repositories with SHA-256 object ids are not supported.")


def _check_copies(names: list[str], tree: Path | None) -> None:
    for name in names:
        if tree is None:
            _refuse("`copy` needs a local repository with a working tree. Use `secrets` instead.")
        if not (tree / name).exists():
            _refuse(f"`copy` names {name!r}, which is not in {tree}.")
        if Git(tree)("--literal-pathspecs", "ls-files", "--", name):
            _refuse(f"`copy` names {name!r}, which git tracks. It is for ignored files.")


def _git_folder(git: Git) -> str:
    return str(Path(git("rev-parse", "--path-format=absolute", "--git-common-dir")).resolve())


def _identity(location: str) -> str:
    origin = _origin(location)
    return origin if local_folder(origin) else _url_identity(origin)


def _origin(location: str) -> str:
    """Follow `origin` from clone to clone, as far as this machine can see."""
    for _ in range(_MOST_ORIGINS):
        origin = Git(Path(location)).maybe("config", "remote.origin.url")
        if not origin:
            break
        if (folder := local_folder(origin)) is None:
            return origin
        folder = (Path(location.removesuffix("/.git")) / folder).resolve()
        if not folder.is_dir() or not Git(folder).maybe("rev-parse", "--git-dir"):
            return str(folder)
        location = _git_folder(Git(folder))
    return location


def _url_identity(url: str) -> str:
    """`host/path`, without what differs between ssh and https: scheme, user, port and `.git`."""
    if "://" in url:
        authority, _, path = url.partition("://")[2].partition("/")
    else:
        authority, _, path = url.partition(":")
    host = re.sub(r"^.*@|:\d*$", "", authority)
    return f"{host}/{path.strip('/').removesuffix('.git')}".lower()


def snapshot(folder: Path, author: dict[str, str]) -> str:
    """Commit the working tree as it is, leaving it, the index and every branch alone."""
    try:
        git = Git(Path(Git(folder)("rev-parse", "--show-toplevel")), author)
        with TemporaryDirectory() as scratch:
            git = git.using(GIT_INDEX_FILE=Path(scratch, "index"))
            git("read-tree", "HEAD")
            git("add", "--all")
            tree = git("write-tree")
        if tree == git("rev-parse", "HEAD^{tree}"):
            return git("rev-parse", "HEAD")
        # No ref is needed: git keeps a loose commit for two weeks, and the branch is cut from it.
        return git("commit-tree", "--no-gpg-sign", "-p", "HEAD", "-m", "Uncommitted changes", tree)
    except GitError as error:
        _refuse(f"Cannot snapshot the uncommitted changes in {folder}: {error}")


def _refuse_base(name: str, where: str, refs: dict[str, str]) -> NoReturn:
    hint = suggestion(name, (ref.removeprefix("refs/heads/") for ref in refs))
    _refuse(f"{where} has no branch, tag or commit {name!r} to use as `base`{hint or '.'}")


def _refuse(message: str) -> NoReturn:
    raise WaveleaseError(Code.INVALID_REPOSITORY, message) from None

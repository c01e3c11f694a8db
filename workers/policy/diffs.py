"""Reads a run's change from git, file by file, for the board."""

from collections import defaultdict

from coordinator.engine.core import jobs
from coordinator.engine.core.backend import Backend
from coordinator.features.reviewing import diffs
from coordinator.features.reviewing.diffs import File, Found, Wanted
from coordinator.store.tables import Commit
from wavelease.api.wire import Source
from wavelease.base.paths import from_git
from wavelease.base.text import headline, storable
from wavelease.git import refs
from wavelease.git.git import GitError
from workers.git.mirror import Mirror
from workers.git.mirrors import Mirrors
from workers.policy.landing.base import ref_of

_MOST_FILES, _MOST_COMMITS = 20_000, 2_000
# In bytes. A file gets a twentieth of what is left, so that no large one crowds the others out.
_FOR_ALL, _LEAST, _MOST = 20_000_000, 2_000, 500_000
_LONGEST_LINE = 10_000
_COMPARE = ("diff-tree", "-r", "-M", "--ignore-submodules=none")
_KINDS = {b"100755": "executable", b"120000": "a link", b"160000": "a submodule"}


def read_diff(backend: Backend, mirrors: Mirrors, job: jobs.Taken) -> str:
    wanted = diffs.describe(backend, job)
    assert job.source is not None
    assert job.run_key is not None
    try:
        with mirrors.borrow(job.tenant, job.source.location) as mirror:
            diffs.record(backend, job, _read(mirror, job.source, job.run_key, wanted))
    except GitError as error:
        diffs.record(backend, job, str(error))
        return str(error)
    return "the diff is read"


def _read(mirror: Mirror, source: Source, run_key: str, wanted: Wanted) -> Found:
    commit, tip = wanted.commit, None
    if wanted.since == diffs.PARENT:
        mirror.fetch(commit)
        start = before = mirror.git("rev-parse", f"{commit}^")
    else:
        onto = ref_of(mirror, wanted.onto or source.base)
        found = mirror.look_up(onto, own := refs.branch(source.branch or ""), refs.base(run_key))
        began, tip = found.get(refs.base(run_key)), found.get(own)
        base = wanted.merged_onto or (found.get(onto) if onto != own else None)
        earlier = wanted.since if wanted.since != diffs.BASE else None
        mirror.fetch(commit, *filter(None, (base, began, earlier)))
        start = before = _fork(mirror, commit, base, began)
        if earlier:  # What it has since taken from the base is no news.
            start, has_it = earlier, mirror.contains(earlier, before)
            before = earlier if has_it else mirror.merge(earlier, before)[0]
    if before == wanted.before:
        return Found(before, tip, [], None)
    files = _files(mirror, before, commit)
    return Found(before, tip, _note_writers(mirror, start, commit, files), files)


def _fork(mirror: Mirror, commit: str, base: str | None, began: str | None) -> str:
    """Once the base has the commit, that is what the branch last took from the base."""
    fork = mirror.git.maybe("merge-base", commit, base) if base else None
    if fork and fork != commit:
        return fork
    if began is None:
        raise GitError(f"{mirror.location} no longer says where this run began")
    merges = ("rev-list", "--first-parent", "--merges", "--parents", "-1", f"{began}..{commit}")
    return mirror.git(*merges).split()[-1] if fork and mirror.git(*merges) else began


def _files(mirror: Mirror, before: str, after: str) -> list[File]:
    fields = mirror.git.fields(*_COMPARE, "-z", "--raw", "--numstat", before, after)[::-1]
    files, sections = list[File](), list[File]()
    while fields and fields[-1].startswith(b":"):
        old_mode, mode, old_blob, blob, status = fields.pop()[1:].split()
        old = fields.pop() if status.startswith(b"R") else None
        how = {b"A": ["new"], b"D": ["deleted"]}.get(status, [])
        how += [f"was {from_git(old)}"] if old else []
        if mode != old_mode and status != b"D" and (mode in _KINDS or status != b"A"):
            how.append(_KINDS.get(mode, "now a plain file"))
        content = b" ".join((old_blob, mode, blob)).decode()
        files.append(File(from_git(fields.pop()), ", ".join(how), content, 0, 0))
        sections += files[-1:] * (2 if status == b"T" else 1)
    if len(files) > _MOST_FILES:
        raise GitError(f"it changes {len(files):,} files, and at most {_MOST_FILES:,} are shown")
    for file in files:
        added, removed, name = fields.pop().split(b"\t", 2)
        del fields[len(fields) - 2 * (not name) :]  # A rename's two names.
        if added == b"-":
            file.how = ", ".join(filter(None, (file.how, "binary, or over 16 MB")))
        else:
            file.added, file.removed = int(added), int(removed)
    _add_hunks(mirror, before, after, sections)
    return sorted(files, key=lambda file: (file.path.split("/")[:-1], file.path))


def _add_hunks(mirror: Mirror, before: str, after: str, sections: list[File]) -> None:
    kept, left, room, at, is_body = defaultdict[int, list[bytes]](list), _FOR_ALL, 0, -1, False
    for line in mirror.git.lines(_LONGEST_LINE, *_COMPARE, "-p", before, after):
        if line.startswith(b"diff --git "):
            at, room, is_body = at + 1, min(max(left // 20, _LEAST), _MOST), False
        elif is_body := is_body or line.startswith(b"@@"):
            is_whole, room = line.endswith(b"\n"), room - len(line)
            sections[at].is_cut |= room < 0 or not is_whole
            if room >= 0:
                kept[at].append(line if is_whole else line + b" [the rest is cut]\n")
                left -= len(line)
    for at, lines in kept.items():
        sections[at].hunks += storable(b"".join(lines).decode(errors="backslashreplace"))


def _note_writers(mirror: Mirror, start: str, commit: str, files: list[File]) -> list[Commit]:
    form = ("--topo-order", f"--max-count={_MOST_COMMITS}", "-z", "--format=%H%n%cn <%ce>%n%s")
    commits, by_path = dict[bytes, Commit](), {file.path: file for file in files}
    for entry in mirror.git.fields("log", *form, f"{start}..{commit}", "--"):
        id_, who, subject = storable(entry.decode(errors="replace")).split("\n", 2)
        commits[id_.encode()] = Commit(
            id=id_, subject=headline(subject, 200), committer=headline(who, 200), is_update=True
        )
    ids, writer = b"".join(id_ + b"\n" for id_ in commits), None
    for field in mirror.git.fields(
        "diff-tree", "--stdin", "-r", "-c", "-z", "--name-only", stdin=ids
    ):
        if field in commits:
            writer = commits[field]
        elif writer and (file := by_path.get(from_git(field))):
            file.commits.append(writer.id)
            writer.is_update = False
    return list(commits.values())

"""What an attempt may touch. Landlock and sandbox-exec both enforce this one description."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from wavelease.settings import Settings
from workers.agent.checkout.dot_git import quoted
from workers.agent.checkout.leftovers import is_cache
from workers.agent.confinement import places, programs
from workers.agent.confinement.enforcer import Needs, Workspace
from workers.agent.confinement.places import Variables

_TEMPORARY = ("/tmp", "/var/tmp")
# Signing keys are closed, and an agent's own commits are never pushed.
_UNSIGNED = "[commit]\ngpgsign = false\n[tag]\ngpgsign = false\n"


@dataclass(frozen=True)
class Reach:
    """All else may be read, and not written. No path here has a link in it."""

    hidden: Mapping[Path, str]
    """Each with what it is, in words."""
    readable: Sequence[Path]
    """Even inside a hidden folder. What is hidden inside one of these stays hidden."""
    shared: Sequence[Path]
    """As `readable`, and writable too."""
    granted: Sequence[Path]
    """Readable and writable, with all that is in them."""
    home: Path
    """The user's. It is not writable just because it lies in a shared folder."""

    @property
    def unshared(self) -> list[Path]:
        return [*self.hidden, self.home]

    def hides(self, path: Path) -> str | None:
        """What the path is part of, if it cannot even be read."""
        if _within(path, self.granted):
            return None
        for place in (path, *path.parents):
            if place in self.readable or place in self.shared:
                return None
            if place in self.hidden:
                return self.hidden[place]
        return None

    def takes_files(self, folder: Path) -> bool:
        """Landlock cannot allow new files in a folder, and yet hide something in it."""
        if _within(folder, self.granted):
            return True
        shared, unshared = set(self.shared), set(self.unshared)
        nearest = next(
            (one for one in (folder, *folder.parents) if one in shared or one in unshared), None
        )
        inside = f"{folder}/"
        return nearest in shared and not any(str(one).startswith(inside) for one in unshared)

    def detours(self, variables: Variables) -> "Detours":
        temporary = _real([variables.get("TMPDIR") or "/tmp", "/tmp"])
        configs = [file for file in places.git_configs(variables) if not self.hides(file.resolve())]
        if all(map(self.takes_files, temporary)):
            return Detours(False, None, configs)
        # Before the attempt's own folder, whose path is too long for a socket in it.
        spare = Path("/var/tmp").resolve()
        usable = self.takes_files(spare) and os.access(spare, os.W_OK)
        return Detours(True, spare if usable else None, configs)


@dataclass(frozen=True)
class Detours:
    """What leads tools around the places that are closed."""

    moves_temporary: bool
    spare_temporary: Path | None
    git_configs: Sequence[Path]

    def lay(self, workspace: Workspace) -> dict[str, str]:
        """Returns the variables. With them, `git config --global` holds for this attempt alone."""
        workspace.temporary.mkdir()
        includes = "".join(f"[include]\npath = {quoted(str(one))}\n" for one in self.git_configs)
        (config := workspace.temporary / ".gitconfig").write_bytes(
            os.fsencode(includes + _UNSIGNED)
        )
        temporary = self.spare_temporary or workspace.temporary
        # zsh makes its here-documents by a variable of its own.
        moved = {"TMPDIR": str(temporary), "TMPPREFIX": str(temporary / "zsh")}
        return (moved if self.moves_temporary else {}) | {"GIT_CONFIG_GLOBAL": str(config)}


def reach_of(settings: Settings, variables: Variables, workspace: Workspace, needs: Needs) -> Reach:
    """Without the attempt's own files, which are new each time."""
    trees = _real(workspace.originals)
    hidden = {
        **dict.fromkeys(_real(places.disks()), "a disk"),
        **dict.fromkeys(_real(places.logins(variables)), "a login"),
        **dict.fromkeys(_real(_harness_logins(settings)), "a login"),
        **dict.fromkeys(trees, "the repository that the checkout was made from"),
        **dict.fromkeys(_real(places.wavelease_data(settings)), "Wavelease's own data"),
    }
    tools = [path for program in needs.programs for path in programs.installed_with(program)]
    readable = [*settings.sandbox_paths, *tools, *programs.our_helpers()]
    readable += programs.certificates(variables)
    readable += [folder for tree in trees for folder in _dependencies(tree, variables)]
    shared = [one for one in _shared(variables) if one not in hidden]
    home = places.home_of(variables).resolve()
    shared += _real([*needs.state, *needs.logins])
    return Reach(hidden, _real(readable), shared, _real(settings.writable), home)


def _shared(variables: Variables) -> list[Path]:
    """One that lies in another is not followed if it is a link: an agent may have made that."""
    named = [*map(Path, ("/dev", *_TEMPORARY, variables.get("TMPDIR") or "/tmp"))]
    named += places.caches(variables)
    nested = {one for one in named if not set(one.parents).isdisjoint(named)}
    return _real(one for one in named if one not in nested or one.resolve() == one)


def _harness_logins(settings: Settings) -> Iterator[Path]:
    for harness in filter(None, settings.harnesses.values()):
        yield from harness.login_files
        yield from (Path(harness.env[name]) for name in places.CLI_HOMES if name in harness.env)


def _dependencies(tree: Path, variables: Variables) -> Iterator[Path]:
    """Those at the top of a working tree, and any deeper one that PATH leads into."""
    with suppress(OSError):
        yield from (entry for entry in tree.iterdir() if entry.is_dir() and is_cache(entry))
    for entry in _real(filter(os.path.isabs, variables.get("PATH", "").split(os.pathsep))):
        inside = [one for one in (entry, *entry.parents) if tree in one.parents]
        yield from [*inside[:1], *filter(is_cache, inside)][-1:]


def _real(paths: Iterable[str | Path]) -> list[Path]:
    return [Path(path) for path in dict.fromkeys(map(os.path.realpath, paths))]


def _within(path: Path, folders: Iterable[Path]) -> bool:
    return any(map(path.is_relative_to, folders))

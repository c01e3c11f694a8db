"""File patterns: `*` and `?` within a name, `**` across folders, and brackets as themselves."""

from fnmatch import fnmatchcase

from wavelease.base import paths

_ANY_FOLDERS = "**"


def normalise(pattern: str) -> str:
    """As in a .gitignore, a wildcard with no folder holds in every folder."""
    segments = paths.segments(pattern) or [_ANY_FOLDERS]
    floats = len(segments) == 1 and segments != [_ANY_FOLDERS] and bool({*"*?"} & {*segments[0]})
    return "/".join([_ANY_FOLDERS] * floats + segments)


def matches(pattern: str, file: str) -> bool:
    """A pattern that names a folder matches all below it."""
    wanted = pattern.split("/")
    return len(wanted) in _positions(wanted, file)


def reaches(pattern: str, folder: str) -> bool:
    """Whether it could match anything in this folder."""
    return bool(_positions(pattern.split("/"), folder))


def meets(pattern: str, path: str) -> bool:
    """Whether it could match this leased path, or a file below. A name with a suffix is a file."""
    wanted = pattern.split("/")
    reached = _positions(wanted, path)
    if len(wanted) in reached or "." not in path.rpartition("/")[2][1:]:
        return bool(reached)
    return any(_ANY_FOLDERS not in wanted[: at + 1] for at in reached)


def _positions(wanted: list[str], path: str) -> set[int]:
    """How far into the pattern the path can lead. All are tried at once, so none backtracks."""
    reached = _skipping(wanted, {0})
    for name in path.split("/") if path != paths.ROOT else ():
        stay = {at for at in reached if at == len(wanted) or wanted[at] == _ANY_FOLDERS}
        fit = {at + 1 for at in reached - stay if fnmatchcase(name, wanted[at].replace("[", "[[]"))}
        reached = _skipping(wanted, stay | fit)
    return reached


def _skipping(wanted: list[str], reached: set[int]) -> set[int]:
    for at, segment in enumerate(wanted):
        if at in reached and segment == _ANY_FOLDERS:
            reached.add(at + 1)
    return reached

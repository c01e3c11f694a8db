"""Makes an editable install of another copy of the repository import the checkout's code.

After `pip install -e .`, Python imports a project from the folder that it was installed from, so
tests would pass on code that the attempt never touched. Each attempt's PYTHONPATH has a copy of
this file. It runs in the project's own Python, which may be old, and imports nothing that is slow.
"""

# ruff: noqa: PTH100, PTH110, PTH118, PTH120, PTH123
import os
import sys
from importlib.machinery import BuiltinImporter, FrozenImporter, PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

_HERE = os.path.dirname(os.path.abspath(__file__))


def _read(*parts: str) -> bytes:
    try:
        with open(os.path.join(*parts), "rb") as file:
            return file.read()
    except OSError:
        return b""


def _in_checkout(path: str) -> str:
    """The checkout's own file or folder, if this one is in another copy of the repository."""
    checkout, users_tree, *signs = _read(_HERE, "copies").split(b"\0")
    folder = real = os.path.realpath(path)
    while folder not in (os.path.dirname(folder), os.fsdecode(checkout)):
        if folder.endswith(("site-packages", "dist-packages")) or folder == sys.base_prefix:
            break
        if os.path.exists(os.path.join(folder, ".git")):
            about = _read(folder, ".git/config") + _read(folder, ".git/objects/info/alternates")
            if folder == os.fsdecode(users_tree) or any(sign in about for sign in signs):
                return os.fsdecode(checkout) + real[len(folder) :]
            break
        folder = os.path.dirname(folder)
    return path


class _Redirected:
    """In front of the import hooks with which some build tools install a project."""

    def __init__(self, finders: "Sequence[Any]") -> None:
        self._finders = finders

    def find_spec(
        self, name: str, path: "Sequence[str] | None" = None, target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        for finder in self._finders:
            spec = finder.find_spec(name, path, target)
            if spec and spec.origin and _in_checkout(spec.origin) != spec.origin:
                from importlib.util import spec_from_file_location

                if not os.path.exists(_in_checkout(spec.origin)):
                    raise ModuleNotFoundError(f"the checkout has no module {name!r}", name=name)
                return spec_from_file_location(name, _in_checkout(spec.origin))
        return None


def _redirect() -> None:
    sys.path[:] = [_in_checkout(entry) for entry in sys.path if os.path.abspath(entry) != _HERE]
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__"):
            for folders in getattr(module, "NAMESPACES", {}).values():
                folders[:] = map(_in_checkout, folders)
            mapping = getattr(module, "MAPPING", {})
            mapping.update({package: _in_checkout(at) for package, at in mapping.items()})
    # Setuptools' hook has been dealt with above, and its shim for distutils acts when it is asked.
    known = ("__editable__", "_distutils_hack", "_virtualenv")
    hooks = [
        finder
        for finder in sys.meta_path
        if finder not in (BuiltinImporter, FrozenImporter, PathFinder)
        and hasattr(finder, "find_spec")
        and not finder.__module__.startswith(known)
    ]
    if hooks:
        sys.meta_path.insert(sys.meta_path.index(hooks[0]), _Redirected(hooks))


def _run_the_one_that_this_hides() -> None:
    if PathFinder.find_spec("sitecustomize"):
        del sys.modules["sitecustomize"]
        __import__("sitecustomize")


if __name__ == "sitecustomize":
    _redirect()
    _run_the_one_that_this_hides()

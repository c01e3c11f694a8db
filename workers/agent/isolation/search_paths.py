"""Points PATH and its kin at the checkout, and away from other copies of the repository."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from wavelease.api.wire import Source
from workers.agent.checkout.leftovers import CACHE_NAMES
from workers.agent.isolation import sitecustomize


def with_path(env: Mapping[str, str], folder: Path, first: Sequence[str]) -> dict[str, str]:
    entries = [*(str(folder / name) for name in first), env.get("PATH", os.defpath)]
    return {**env, "PATH": os.pathsep.join(entries)}


def toward_checkout(
    env: Mapping[str, str], source: Source, checkout: Path, mirror: Path, hook_folder: Path
) -> dict[str, str]:
    tree = Path(source.working_tree) if source.working_tree else None
    moved = {
        name: os.pathsep.join(_moved(entry, tree, checkout) for entry in value.split(os.pathsep))
        for name, value in env.items()
        if tree and name.endswith(("PATH", "LIB"))
    }
    hook_folder.mkdir(exist_ok=True)
    shutil.copy(sitecustomize.__file__, hook_folder)
    # Another slot borrows this mirror's objects, and a clone names the remote in its config.
    remote = "/".join(re.split("[/:]", source.location.removesuffix(".git").rstrip("/"))[-2:])
    signs = [f"/{mirror.name}/objects\n", f"{remote}\n", f"{remote}.git\n"]
    copies = [str(checkout.resolve()), str(tree.resolve()) if tree else "", *signs]
    (hook_folder / "copies").write_bytes(os.fsencode("\0".join(copies)))
    env = {**env, **moved}
    python_path = filter(None, (str(hook_folder), env.get("PYTHONPATH")))
    return {**env, "PYTHONPATH": os.pathsep.join(python_path)}


def _moved(entry: str, tree: Path, checkout: Path) -> str:
    """Installed tools stay where they are: the checkout may not have them."""
    if not Path(entry).is_relative_to(tree):
        return entry
    inside = Path(entry).relative_to(tree)
    installed = CACHE_NAMES & set(inside.parts) or Path(entry, "..", "pyvenv.cfg").exists()
    return entry if installed or not (checkout / inside).exists() else str(checkout / inside)

"""The files that an agent's CLI and our own helpers need, wherever they are installed."""

import shutil
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from pathlib import Path

from wavelease.base.variables import CERTIFICATES
from workers.agent.process import edit_hook, message_hook

_ACP_CLIENT = Path(edit_hook.__file__).parents[1] / "harnesses" / "acp" / "client.py"


def installed_with(program: Path) -> Iterator[Path]:
    """A program, the package that it is part of, and Node if it may need that."""
    real = program.resolve()
    packages = [folder for folder in real.parents if folder.name == "node_modules"]
    yield packages[-1] if packages else real
    if packages and (node := shutil.which("node")):
        yield Path(node)
    # Beside a packaged Codex lie the tools that it runs.
    if (real.parent.parent / "codex-package.json").exists():
        yield real.parent.parent


def our_helpers() -> list[Path]:
    """The hooks and the ACP client, and the Python that runs them."""
    libraries = (sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
    folders = {Path(name) for name in (sys.prefix, sys.base_prefix, *libraries)}
    apart = [folder for folder in sorted(folders) if not Path.home().is_relative_to(folder)]
    return [*apart, Path(edit_hook.__file__), Path(message_hook.__file__), _ACP_CLIENT]


def certificates(variables: Mapping[str, str]) -> list[Path]:
    return [Path(variables[name]) for name in CERTIFICATES if variables.get(name)]

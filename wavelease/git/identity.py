"""Who a commit is by, written `Name <address>`."""

import os
from pathlib import Path

from wavelease.git.git import Git

NOBODY = "Wavelease <wavelease@localhost>"


def as_variables(identity: str, *roles: str) -> dict[str, str]:
    """By default, for both the author and the committer."""
    name, _, email = identity.removesuffix(">").partition(" <")
    return {
        f"GIT_{role}_{part}": value
        for role in roles or ("AUTHOR", "COMMITTER")
        for part, value in (("NAME", name), ("EMAIL", email))
    }


def given() -> dict[str, str]:
    """Those of the variables that the user has set, which `Git` would not pass on."""
    return {name: os.environ[name] for name in as_variables("") if name in os.environ}


def of_the_user(folder: Path) -> str | None:
    """As they have configured it for a commit there. Git's own guess is no identity."""
    git = Git(folder, given(), options=("-c", "user.useConfigOnly=true"))
    found = git.maybe("var", "GIT_AUTHOR_IDENT")
    return f"{found.rpartition('>')[0]}>" if found else None

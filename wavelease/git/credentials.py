"""Gives a server's own git its logins, through variables that no agent inherits."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote, urlsplit

from wavelease.git import hosts
from wavelease.git.git import Git

if TYPE_CHECKING:
    from wavelease.git.github_app import App

apps: "list[App]" = []
"""This server's GitHub Apps. Their tokens expire, so each call to a remote asks for one."""


def logged_in(git: Git, location: str) -> Git:
    """For a call to this remote."""
    for app in apps:
        if location.startswith(f"{app.url}/") and (project := hosts.project_at(app.url, location)):
            login = f"://x-access-token:{quote(app.token(project), safe='')}@"
            return git.using(**as_variables([app.url.replace("://", login, 1)], os.environ))
    return git


def as_variables(logins: Sequence[str], env: Mapping[str, str]) -> dict[str, str]:
    """What to add to `env`. Each login is offered to its own host alone, and never put on disk."""
    first = int(env.get("GIT_CONFIG_COUNT") or 0)
    added, helpers = dict[str, str](), list[tuple[str, str]]()
    for number, url in enumerate(map(urlsplit, logins), first):
        place = f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path.rstrip('/')}"
        answer = f"username={unquote(url.username or '')}\npassword={unquote(url.password or '')}"
        added[f"WAVELEASE_GIT_LOGIN_{number}"] = answer
        helpers.append((f"credential.{place}.helper", f"!printenv WAVELEASE_GIT_LOGIN_{number} #"))
    # An empty helper drops those before it. Git would hand the login to each of them to store.
    config = [(key, "") for key, _ in helpers] + helpers
    for number, (key, value) in enumerate(config, first):
        added |= {
            f"GIT_CONFIG_KEY_{number}": key,
            f"GIT_CONFIG_VALUE_{number}": value,
            "GIT_CONFIG_COUNT": str(number + 1),
        }
    return added

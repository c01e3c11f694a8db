"""Finds the forge, if any, on which a repository lives."""

import re
from collections.abc import Sequence
from urllib.parse import urlsplit

from wavelease.settings import ForgeSettings
from workers.policy.delivery.forges.forge import Forge
from workers.policy.delivery.forges.gitea import Gitea
from workers.policy.delivery.forges.github import GitHub
from workers.policy.delivery.forges.rest import Rest

_KINDS: dict[str, type[Forge]] = {"github": GitHub, "gitea": Gitea}
_PROJECT = re.compile(r"(?:^|/)([\w-][\w.-]*/(?!\.+$)[\w.-]+)$", re.ASCII)


class Forges:
    def __init__(self, settings: Sequence[ForgeSettings]) -> None:
        self._known = [(one, Rest(_KINDS[one.kind].api_of(one.url), one.token)) for one in settings]

    def find(self, location: str) -> Forge | None:
        url = urlsplit(location if "://" in location else f"ssh://{location.replace(':', '/', 1)}")
        project = _PROJECT.search(url.path.rstrip("/").removesuffix(".git"))
        for settings, rest in self._known:
            home = urlsplit(settings.url)
            by_web = url.scheme in ("http", "https") and url.port == home.port
            if project and url.hostname == home.hostname and (by_web or url.scheme == "ssh"):
                return _KINDS[settings.kind](rest, project[1])
        return None

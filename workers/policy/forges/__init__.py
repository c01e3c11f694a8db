"""Finds the forge, if any, on which a repository lives."""

from collections.abc import Sequence

from wavelease.git import credentials, hosts
from wavelease.settings import ForgeSettings
from workers.policy.forges.forge import Forge
from workers.policy.forges.gitea import Gitea
from workers.policy.forges.github import GitHub
from workers.policy.forges.rest import Host, Rest

_KINDS: dict[str, type[Forge]] = {"github": GitHub, "gitea": Gitea}


class Forges:
    def __init__(self, settings: Sequence[ForgeSettings]) -> None:
        self._known = [(one, _KINDS[one.kind].host_at(one.url)) for one in settings]

    def find(self, location: str) -> Forge | None:
        for settings, host in self._known:
            if project := hosts.project_at(settings.url, location):
                return _KINDS[settings.kind](_rest(settings, host, project), settings.url, project)
        return None


def _rest(settings: ForgeSettings, host: Host, project: str) -> Rest:
    def token() -> str:
        apps = (app for app in credentials.apps if app.url == settings.url)
        return settings.token or next(apps).token(project)

    return Rest(host, token)

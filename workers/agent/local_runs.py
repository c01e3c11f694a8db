"""On the local stack, gives each run the variables and settings of its own command."""

import json
import time
from dataclasses import replace
from functools import lru_cache, partial
from urllib.parse import urlsplit

from wavelease.api.report import HarnessReport
from wavelease.errors import WaveleaseError
from wavelease.local import given
from wavelease.local.given import Given
from wavelease.local.home import Home
from wavelease.local.parts import answers
from wavelease.settings import Settings
from workers.agent.attempt.host import Host
from workers.agent.confinement import levels
from workers.agent.harnesses.service import Harnesses

_MOST_COMMANDS = 16


class LocalRuns:
    def __init__(self, own: Host) -> None:
        self._own = own
        self._home = Home(own.settings.home)
        self._hosts = lru_cache(_MOST_COMMANDS)(partial(_host, own))

    def host_of(self, run_id: str) -> Host:
        """Raises `WaveleaseError` if the run's settings cannot be met."""
        found = given.given_to(self._home, run_id)
        return self._host(found) if found else self._own

    def harnesses(self, own: list[HarnessReport]) -> list[HarnessReport]:
        """The worker serves a harness that any run has."""
        reports = {report.name: report for report in own}
        for found in given.latest(self._home, _MOST_COMMANDS):
            try:
                theirs = self._host(found).harnesses
            except WaveleaseError:
                continue
            for report in theirs.look() if theirs is not self._own.harnesses else ():
                if report.name not in reports or (
                    reports[report.name].problem and not report.problem
                ):
                    reports[report.name] = report
        fit = [report for report in reports.values() if report.default and not report.problem]
        return [
            one.model_copy(update={"default": one in fit[:1]}) if fit else one
            for one in reports.values()
        ]

    def _host(self, found: Given) -> Host:
        own = self._own
        variables = found.over(own.variables, own.settings.secrets)
        host = (
            own
            if variables == own.variables
            else self._hosts(json.dumps(variables, sort_keys=True))
        )
        offered = [*own.settings.secrets, *found.secrets]
        return replace(host, settings=host.settings.model_copy(update={"secrets": offered}))


def _host(own: Host, spelled: str) -> Host:
    variables = json.loads(spelled)
    settings = own.settings.with_others(given.SETTINGS, variables)
    harnesses = Harnesses(settings, variables)
    harnesses.look()
    enforcer = levels.proven(settings, variables)
    return replace(
        own, settings=settings, variables=variables, harnesses=harnesses, enforcer=enforcer
    )


def local_token(settings: Settings) -> str:
    """The worker loads beside its coordinator, and waits here until that is up and wants it."""
    home, port = Home(settings.home), urlsplit(settings.url or "").port or 0
    while not (home.read_state().working and answers(port, "/healthz")):
        time.sleep(0.02)
    return home.worker_token.read_text()

"""A shop whose remote is on a forge."""

import pytest

from tests.coordinator.features.delivery.shop import Shop
from tests.coordinator.features.delivery.test_reviews import context_of
from tests.support.waiting import until
from wavelease.settings import ForgeSettings

MARKS = [pytest.mark.slow, pytest.mark.one_database]
only_github = pytest.mark.parametrize("forge", ["github"], indirect=True)
FIX = {"run": "mend"}


class ShopOnForge(Shop):
    def __init__(self, desk, forge, clone, folder):
        known = [ForgeSettings(kind=forge.kind, url=forge.url, token=forge.token)]
        desk.backend.settings = desk.backend.settings.model_copy(update={"forges": known})
        super().__init__(desk, forge.remote, folder)
        self.location, self._clone, self._url = forge.location, clone, forge.push_url

    def commit(self, branch, script, base="main"):
        start = branch if self.remote.refs(f"refs/heads/{branch}") else base
        self._clone.sh(f"git fetch -q {self._url} {start}; git checkout -q FETCH_HEAD; {script}")
        self._clone.commit({})
        self._clone.git("push", "-q", self._url, f"HEAD:refs/heads/{branch}")

    def look(self, run_id):
        """After long enough for checks to have started."""
        self.desk.age(11)
        return super().look(run_id)

    def reaches(self, run_id, stage):
        until(lambda: self.look(run_id).stage == stage, pause=0.3)


def findings(shop, alias):
    attempt = shop.desk.claim(alias)
    found = [one.text for one in context_of(shop.desk, attempt).findings]
    shop.desk.finish(attempt, "deferred")
    shop.desk.age(600)
    return found

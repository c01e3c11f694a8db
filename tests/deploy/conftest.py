import pytest

from tests.support.lab import Lab
from tests.support.servers import CACHE, or_skip
from wavelease.local import postgres, programs


@pytest.fixture
def lab(tmp_path):
    valkey = or_skip(lambda: programs.fetch("valkey-server>=8", CACHE / "valkey"))
    (folder := tmp_path / "lab").mkdir()
    lab = Lab(folder, [valkey, or_skip(lambda: postgres.fetch(CACHE))])
    yield lab
    lab.close()

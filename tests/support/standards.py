"""Real documents: the Debian Policy Manual and the Filesystem Hierarchy Standard."""

import gzip
from pathlib import Path

import pytest

FOLDER = Path("/usr/share/doc/debian-policy")
POLICY, FHS, FHS_AS_HTML = "policy.pdf.gz", "fhs/fhs-3.0.txt.gz", "fhs/fhs-3.0.html"
IN_POLICY = "packages must not place any files in /usr/local"
IN_FHS = "There must be no subdirectories in /bin."


def read(name):
    if not (FOLDER / name).exists():
        pytest.skip("the Debian package debian-policy is not installed")
    content = (FOLDER / name).read_bytes()
    return gzip.decompress(content) if name.endswith(".gz") else content

"""The last release, from this repository's history, to measure against."""

import io
import subprocess
import sys
import tarfile
from functools import cache

from benchmarks.machine import ROOT

COMMIT = "5be0d38"


@cache
def variables() -> dict[str, str]:
    """With these, `python -m wavelease` is the release, on today's libraries."""
    folder = ROOT / ".tools" / f"release-{COMMIT}"
    if not folder.exists():
        packages = ["wavelease", "coordinator", "workers", "broker"]
        archive = subprocess.check_output(["git", "archive", COMMIT, *packages], cwd=ROOT)
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(folder)
        subprocess.run([sys.executable, "-m", "compileall", "-q", folder], check=True)
    return {"PYTHONPATH": str(folder)}


VERSIONS = {"Wavelease": dict, "the release": variables}

"""With this folder on PYTHONPATH, a fleet lacks the safeguard that the file `without` names.

The file lies in the next folder of PYTHONPATH.
"""

import os
import secrets
import sys
from dataclasses import replace
from pathlib import Path


def without_the_fence():
    """Each lander looks for a `landed` ref of its own, and so finds none."""
    from wavelease import refs

    refs.landed = lambda attempt_id: f"refs/wavelease/landed/{secrets.token_hex()}"


def without_the_lease():
    """Redis sees each owner's paths in a folder of its own, and so no overlap."""
    from broker import leases

    real = leases.asdict
    leases.asdict = lambda r: real(replace(r, paths=[f"{r.owner}/{path}" for path in r.paths]))


if sys.orig_argv[3:4] in (["coordinator"], ["workers.policy"]):
    chosen = Path(os.environ["PYTHONPATH"].split(os.pathsep)[1], "without").read_text()
    {"fence": without_the_fence, "lease": without_the_lease}[chosen]()

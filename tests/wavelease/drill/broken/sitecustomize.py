"""With this folder on PYTHONPATH, a fleet lacks the safeguards that the file `without` names.

The file lies in the next folder of PYTHONPATH.
"""

import os
import sys
from dataclasses import replace
from pathlib import Path


def without_the_fence():
    """No push creates a `landed` ref, or requires that there is none."""
    from workers.git.mirror import Mirror

    def push(mirror, updates, expected=None, real=Mirror.push, **options):
        kept = {name: id_ for name, id_ in updates.items() if "/landed/" not in name}
        if kept:
            real(
                mirror, kept, {name: id_ for name, id_ in (expected or {}).items() if name in kept}
            )

    Mirror.push = push


def without_the_lease():
    """Redis sees each owner's paths in a folder of its own, and so no overlap."""
    from broker import leases

    real = leases.asdict
    leases.asdict = lambda r: real(replace(r, paths=[f"{r.owner}/{path}" for path in r.paths]))


def without_the_branch_check():
    """Any branch is taken to hold all that has landed on it."""
    from workers.git.objects import Objects

    Objects.holds = lambda *_: True


def without_secrecy():
    """No value counts as a secret."""
    from workers.agent.secrecy import values

    values.in_variable = lambda *_: set()


def without_admission():
    """The gateway has room for any call."""
    from wavelease.api.spending import NO_LIMIT
    from workers.agent.metering.meter import Meter

    Meter.room = NO_LIMIT


if sys.orig_argv[3:4] in (["coordinator"], ["workers.policy"], ["workers.agent"]):
    chosen = Path(os.environ["PYTHONPATH"].split(os.pathsep)[1], "without").read_text()
    for name in chosen.split(", "):
        {
            "fence": without_the_fence,
            "lease": without_the_lease,
            "branch check": without_the_branch_check,
            "secrecy": without_secrecy,
            "admission": without_admission,
        }[name]()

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


def with_less_time_to_finish():
    """A fleet without the fence leaves runs open."""
    from wavelease.drill import conductor

    conductor._TIME_TO_FINISH = 45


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


def without_the_gate():
    """No verdict counts as red."""
    from coordinator.features.delivery.merge import gates

    gates.failed = lambda *_: None


def without_lanes():
    """All pushes of the whole fleet take turns, whatever their remotes."""
    from wavelease.local.locks import locked
    from workers.git.mirror import Mirror

    def push(*arguments, real=Mirror.push, **options):
        with locked(CHOICE.with_name("one lane")):
            real(*arguments, **options)

    Mirror.push = push


def with_every_task_on_every_path():
    """So that any two agents that run together overlap."""
    from wavelease.drill.workload import Workload

    Workload._cover = lambda *_: "."


def with_impatient_bystanders():
    from wavelease.drill import bystanders

    bystanders._PATIENCE = 5


OF_THE_FLEET = {
    "fence": without_the_fence,
    "lease": without_the_lease,
    "branch check": without_the_branch_check,
    "secrecy": without_secrecy,
    "admission": without_admission,
    "gate": without_the_gate,
    "lanes": without_lanes,
}
OF_THE_DRILL = {
    "fence": with_less_time_to_finish,
    "lease": with_every_task_on_every_path,
    "lanes": with_impatient_bystanders,
}

is_a_part = sys.orig_argv[3:4] in (["coordinator"], ["workers.policy"], ["workers.agent"])
if is_a_part or "drill" in sys.orig_argv:
    CHOICE = Path(os.environ["PYTHONPATH"].split(os.pathsep)[1], "without")
    for name in CHOICE.read_text().split(", "):
        if patch := (OF_THE_FLEET if is_a_part else OF_THE_DRILL).get(name):
            patch()

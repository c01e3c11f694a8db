"""Runs the benchmarks that are named, or all. Exits 1 if a target is missed."""

import argparse
import sys

from benchmarks import (
    confinement,
    crowd,
    extraction,
    footprint,
    gateway,
    landing,
    merge_queue,
    neighbours,
    review,
    scale,
    scheduling,
    side_by_side,
    triggers,
)

BENCHMARKS = {
    measure.__name__.replace("_", "-"): measure
    for measure in (
        side_by_side.peers,
        side_by_side.metered,
        landing.landing,
        landing.far_landing,
        merge_queue.merge_queue,
        scheduling.uneven,
        scheduling.contention,
        scale.plan_submit,
        scale.plan_run,
        scale.leases,
        scale.history,
        triggers.fan_out,
        triggers.idle_triggers,
        review.review,
        extraction.ingest,
        extraction.candidates,
        crowd.crowd,
        neighbours.idle,
        neighbours.refs,
        neighbours.hanging,
        neighbours.large_file,
        confinement.confinement,
        gateway.gateway,
        footprint.memory,
        footprint.start_up,
        footprint.killed_worker,
    )
}

parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
parser.add_argument("--rounds", type=int, default=3, choices=range(1, 100), metavar="N")
arguments = parser.parse_args()
if unknown := set(arguments.names) - set(BENCHMARKS):
    parser.error(f"there is no {min(unknown)}; there are {', '.join(BENCHMARKS)}")

all_met = True
for name in arguments.names or BENCHMARKS:
    for result in BENCHMARKS[name](arguments.rounds):
        print(result, end="\n\n", flush=True)
        all_met &= result.met
sys.exit(0 if all_met else 1)

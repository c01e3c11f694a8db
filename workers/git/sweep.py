"""Removes old mirrors of this machine's workers that are not running. `wavelease gc` runs this."""

import sys

from wavelease.git.git import Git
from wavelease.local.locks import try_lock
from wavelease.server import run_server
from wavelease.settings import Settings
from workers.git.mirrors import Mirrors


def main(settings: Settings) -> None:
    older_than, dry_run = float(sys.argv[1]), "--dry-run" in sys.argv
    locks = (
        lock for kind in ("workers", "landers") for lock in settings.home.glob(f"{kind}/*/lock")
    )
    idle = (Mirrors(lock.parent, Git()) for lock in locks if try_lock(lock) is not None)
    print(sum(mirrors.sweep(older_than, settings.retention, dry_run) for mirrors in idle))


run_server(main)

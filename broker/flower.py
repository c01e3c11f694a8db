"""Runs Flower on Wavelease's queues, keeping its history across restarts."""

import os
import sys

from celery.bin.base import CLIContext
from celery.bin.celery import celery
from flower.command import flower

from broker.app import create_app


def main() -> None:
    """Arguments are Flower's own. The Redis URL stays off the command line: it can be secret."""
    try:
        app = create_app(os.environ["WAVELEASE_REDIS_URL"])
    except ValueError as error:
        sys.exit(f"error: WAVELEASE_REDIS_URL: {error}")
    parent = celery.make_context("celery", [], resilient_parsing=True)
    parent.obj = CLIContext(app, no_color=True, workdir=None, quiet=True)
    arguments = [
        "--persistent=true",
        "--state_save_interval=5000",
        "--tasks_columns=name,args,state,result,exception,started,runtime,worker",
        "--purge_offline_workers=3600",
        *sys.argv[1:],
    ]
    with flower.make_context("flower", arguments, parent=parent) as context:
        flower.invoke(context)


if __name__ == "__main__":
    main()

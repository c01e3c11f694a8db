"""What the entry points of the coordinator and the workers share."""

import sys
from collections.abc import Callable
from typing import NoReturn

from wavelease import logs
from wavelease.errors import WaveleaseError
from wavelease.git import GitError
from wavelease.settings import Settings


def run_server(main: Callable[[Settings], int | None]) -> NoReturn:
    """Run `main`, turning a refusal to start into one line and an exit status."""
    logs.configure()
    try:
        sys.exit(main(Settings.load()))
    except (WaveleaseError, GitError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, WaveleaseError) and error.bad_input else 1)
    except KeyboardInterrupt:
        sys.exit(130)

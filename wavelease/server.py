"""What the entry points of the coordinator and the workers share."""

import gc
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

from wavelease.base import logs
from wavelease.errors import WaveleaseError
from wavelease.git import credentials
from wavelease.git.git import GitError
from wavelease.settings import Settings

# Between two collections. One request makes more than Python's own 700, and frees them itself.
_YOUNG_OBJECTS = 20_000


@contextmanager
def loading() -> Iterator[None]:
    """For a server's imports, of whose time a third would go to collecting no garbage."""
    gc.disable()
    yield
    gc.freeze()
    gc.set_threshold(_YOUNG_OBJECTS)
    gc.enable()


def run_server(main: Callable[[Settings], int | None]) -> NoReturn:
    """Run `main`, turning a refusal to start into one line and an exit status."""
    try:
        settings = Settings.load()
        logs.configure(as_json=settings.log_format == "json")
        log_in(settings)
        sys.exit(main(settings))
    except (WaveleaseError, GitError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, WaveleaseError) and error.bad_input else 1)
    except KeyboardInterrupt:
        sys.exit(130)


def log_in(settings: Settings) -> None:
    """Give this process's git its logins."""
    os.environ.update(credentials.as_variables(settings.git_credentials, os.environ))
    for forge in settings.forges:
        if forge.app_id and forge.private_key_file:
            from wavelease.git.github_app import App

            credentials.apps.append(App(forge.url, forge.app_id, forge.private_key_file))


def show_life(settings: Settings) -> None:
    """Workers listen on no port, so a health check looks at this file's age."""
    with suppress(OSError):
        (settings.home / "alive").touch()

"""For `doctor`: whether this machine's logins could deliver to a repository's default branch."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from coordinator.features.delivery.state.messages import Examine
from wavelease.errors import Code, WaveleaseError
from wavelease.server import run_server
from wavelease.settings import Settings
from workers.git.mirror import Mirror
from workers.git.signing import signing_with
from workers.git.trusted import trusted_git
from workers.policy.delivery.examining import examine
from workers.policy.forges import Forges
from workers.policy.forges.rest import ForgeError


def main(settings: Settings) -> None:
    location = sys.argv[1]
    with TemporaryDirectory() as scratch:
        git = signing_with(trusted_git(Path(scratch), settings), settings.signing_key)
        mirror, forge = (
            Mirror(Path(scratch, "mirror"), location, git),
            Forges(settings.forges).find(location),
        )
        try:
            standing = examine(mirror, forge, "HEAD", Examine("merge", None))
        except ForgeError as error:
            raise WaveleaseError(Code.UNAVAILABLE, str(error)) from None
    if standing.problems:
        raise WaveleaseError(Code.UNAVAILABLE, "; ".join(standing.problems))
    print(f"can {'push, open and merge' if forge else 'push'} at {location}; {standing.rules}")


run_server(main)

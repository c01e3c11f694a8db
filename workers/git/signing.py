"""Has the policy worker's git sign the commits that it lands."""

import subprocess
from dataclasses import replace
from pathlib import Path

from wavelease.errors import Code, WaveleaseError
from wavelease.git.git import Git

_BY_SSH = "gpg.format=ssh"


def signing_with(git: Git, key: Path | None) -> Git:
    """A key that cannot sign is refused now, and not at each landing."""
    if key is None:
        return git
    try:
        subprocess.run(
            ["ssh-keygen", "-Y", "sign", "-n", "git", "-f", key],
            input=b"",
            capture_output=True,
            check=True,
            timeout=30,
            start_new_session=True,  # With no terminal, it cannot ask for a passphrase.
        )
    except (OSError, subprocess.SubprocessError) as error:
        said = " ".join((getattr(error, "stderr", None) or b"").decode(errors="replace").split())
        message = f"WAVELEASE_SIGNING_KEY: {key} cannot sign: {said or error}"
        raise WaveleaseError(Code.INVALID_SETTINGS, message) from None
    return replace(git, options=(*git.options, "-c", _BY_SSH, "-c", f"user.signingKey={key}"))


def flags(git: Git) -> list[str]:
    return ["--gpg-sign"] if _BY_SSH in git.options else []

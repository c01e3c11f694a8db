"""Gives a server's own git its logins, through variables that no agent inherits."""

from collections.abc import Mapping, Sequence
from urllib.parse import unquote, urlsplit


def as_variables(logins: Sequence[str], env: Mapping[str, str]) -> dict[str, str]:
    """What to add to `env`. Each login is offered to its own host alone, and never put on disk."""
    first, added = int(env.get("GIT_CONFIG_COUNT") or 0), dict[str, str]()
    for number, url in enumerate(map(urlsplit, logins), first):
        place = f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path.rstrip('/')}"
        answer = f"username={unquote(url.username or '')}\npassword={unquote(url.password or '')}"
        added |= {
            f"WAVELEASE_GIT_LOGIN_{number}": answer,
            f"GIT_CONFIG_KEY_{number}": f"credential.{place}.helper",
            f"GIT_CONFIG_VALUE_{number}": f"!printenv WAVELEASE_GIT_LOGIN_{number} #",
            "GIT_CONFIG_COUNT": str(number + 1),
        }
    return added

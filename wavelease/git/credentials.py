"""Gives a server's own git its logins, through variables that no agent inherits."""

from collections.abc import Mapping, Sequence
from urllib.parse import unquote, urlsplit


def as_variables(logins: Sequence[str], env: Mapping[str, str]) -> dict[str, str]:
    """What to add to `env`. Each login is offered to its own host alone, and never put on disk."""
    first = int(env.get("GIT_CONFIG_COUNT") or 0)
    added, helpers = dict[str, str](), list[tuple[str, str]]()
    for number, url in enumerate(map(urlsplit, logins), first):
        place = f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path.rstrip('/')}"
        answer = f"username={unquote(url.username or '')}\npassword={unquote(url.password or '')}"
        added[f"WAVELEASE_GIT_LOGIN_{number}"] = answer
        helpers.append((f"credential.{place}.helper", f"!printenv WAVELEASE_GIT_LOGIN_{number} #"))
    # An empty helper drops those before it. Git would hand the login to each of them to store.
    config = [(key, "") for key, _ in helpers] + helpers
    for number, (key, value) in enumerate(config, first):
        added |= {
            f"GIT_CONFIG_KEY_{number}": key,
            f"GIT_CONFIG_VALUE_{number}": value,
            "GIT_CONFIG_COUNT": str(number + 1),
        }
    return added

"""The variables that an agent is given. Nothing of the worker's passes unless it is listed."""

import os
import re
from collections.abc import Mapping

from wavelease.report import Outcome
from wavelease.settings import Settings
from wavelease.text import listed
from wavelease.wire import Assignment
from workers.agent.ending import Ending

_ALWAYS = (
    *("PATH", "HOME", "USER", "LOGNAME", "SHELL", "TMPDIR", "TZ", "LANG", "LC_ALL", "LC_CTYPE"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"),
)


def offered_secrets(settings: Settings) -> dict[str, str]:
    return {name: os.environ[name] for name in settings.secrets if name in os.environ}


def credentials(env: Mapping[str, str]) -> list[str]:
    """Of a harness's variables, the values that have to be masked."""
    secret = re.compile(r"KEY|TOKEN|SECRET|PASSWORD|HEADERS")
    # A short number is a setting, such as MAX_THINKING_TOKENS.
    setting = re.compile(r"\d{1,7}")
    return [v for name, v in env.items() if secret.search(name) and not setting.fullmatch(v)]


def environment(
    settings: Settings, assignment: Assignment, files: dict[str, str]
) -> dict[str, str]:
    offered = offered_secrets(settings)
    if missing := [name for name in assignment.secrets if name not in offered]:
        raise Ending(
            Outcome.FAILED,
            f"the worker does not offer the secret {listed(missing)}: "
            "set it in the worker's environment, and list it in WAVELEASE_SECRETS",
        )
    assert settings.url is not None
    return {
        **{name: os.environ[name] for name in (*_ALWAYS, *settings.pass_env) if name in os.environ},
        **assignment.env,
        **{name: offered[name] for name in assignment.secrets},
        **files,
        "WAVELEASE_RUN": assignment.run_id,
        "WAVELEASE_TASK": assignment.context.task.alias,
        "WAVELEASE_ATTEMPT": str(assignment.number),
        "WAVELEASE_URL": settings.url,
        "WAVELEASE_TOKEN": assignment.token,
    }

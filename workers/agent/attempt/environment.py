"""The variables that an agent is given. Nothing of the worker's passes unless it is listed."""

import re
from collections.abc import Mapping

from wavelease.api.report import Outcome
from wavelease.api.wire import Assignment
from wavelease.base.text import listed
from wavelease.base.variables import PROXIES, USUAL
from wavelease.git import identity
from wavelease.settings import Settings
from workers.agent.ending import Ending


def offered_secrets(settings: Settings, variables: Mapping[str, str]) -> dict[str, str]:
    return {name: variables[name] for name in settings.secrets if name in variables}


def credentials(env: Mapping[str, str]) -> dict[str, str]:
    """Of a harness's variables, those that are secret."""
    secret = re.compile(r"KEY|TOKEN|SECRET|PASSWORD|HEADERS")
    # A short number is a setting, such as MAX_THINKING_TOKENS.
    setting = re.compile(r"\d{1,7}")
    return {name: v for name, v in env.items() if secret.search(name) and not setting.fullmatch(v)}


def with_loopback_direct(env: dict[str, str]) -> dict[str, str]:
    """The worker serves its attempts on loopback, where a proxy would not find it."""
    spared = env.get("no_proxy") or env.get("NO_PROXY") or ""
    if not any(map(env.get, PROXIES)) or spared == "*" or "127.0.0.1" in spared:
        return env
    return env | dict.fromkeys(("NO_PROXY", "no_proxy"), f"{spared},127.0.0.1".lstrip(","))


def environment(
    settings: Settings, variables: Mapping[str, str], assignment: Assignment, own: dict[str, str]
) -> dict[str, str]:
    offered = offered_secrets(settings, variables)
    if missing := [name for name in assignment.secrets if name not in offered]:
        raise Ending(
            Outcome.FAILED,
            f"the worker does not offer the secret {listed(missing)}: "
            "set it in the worker's environment, and list it in WAVELEASE_SECRETS. "
            "On the local stack, set it where you run the plan",
        )
    return {
        **{name: variables[name] for name in (*USUAL, *settings.pass_env) if name in variables},
        **(identity.as_variables(assignment.author) if assignment.author else {}),
        **assignment.env,
        **{name: offered[name] for name in assignment.secrets},
        **own,
        "WAVELEASE_RUN": assignment.run_id,
        "WAVELEASE_TASK": assignment.context.task.alias,
        "WAVELEASE_ATTEMPT": str(assignment.number),
    }

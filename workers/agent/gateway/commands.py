"""Gives a command with `model_access` its way through the gateway."""

from collections.abc import Callable, Mapping

from wavelease.api.report import Outcome
from wavelease.harness import HarnessError
from workers.agent.ending import Ending
from workers.agent.gateway import providers
from workers.agent.gateway.server import Gateway
from workers.agent.gateway.traffic import Traffic, deferral


def run_with_access(
    gateway: Gateway,
    traffic: Traffic,
    api: str,
    variables: Mapping[str, str],
    run: Callable[[Mapping[str, str]], int],
) -> int:
    """`run` gets the variables to add, and returns the command's exit status."""
    if (provider := providers.configured(variables).get(api)) is None:
        names = f"{providers.KEYS[api][-1]} or {providers.URLS[api]}"
        raise Ending(Outcome.FAILED, f"`model_access: {api}` needs {names} on the worker")
    try:
        with gateway.serving(traffic, [provider], variables) as routes:
            status = run(providers.variables(routes))
    except HarnessError as error:
        raise Ending(Outcome.FAILED, str(error)) from None
    traffic.check()
    refusal = traffic.refusal if status else None
    if refusal and refusal.kind == "later":
        raise deferral(str(refusal), refusal.retry_after)
    if refusal and refusal.kind == "unavailable":
        raise Ending(Outcome.FAILED, str(refusal))
    return status

"""What a task has lately cost in a repository, from which a plan's cost is estimated."""

from collections import Counter, defaultdict
from math import ceil
from statistics import fmean

from coordinator.access import locating
from coordinator.access.principal import Capability, Principal
from coordinator.engine.core.backend import Backend
from coordinator.features.costs import lines
from wavelease.api.costs import Usual, UsualCosts
from wavelease.base.money import MICRO
from wavelease.plan.fields import Command

_LATEST_ATTEMPTS = 500


def usual_costs(backend: Backend, principal: Principal, repo: Command) -> UsualCosts:
    principal.require(Capability.READ_SUMMARIES)
    repository, by_task = locating.identity(backend, repo), Counter[tuple[str, str, str | None]]()
    with backend.database.read() as session:
        for line in lines.latest_landed(session, principal.tenant, repository, _LATEST_ATTEMPTS):
            by_task[line.run_key, line.alias, line.agent] += line.spent_usd
    by_agent, commands = defaultdict[str, list[int]](list), defaultdict[str, list[int]](list)
    for (_, alias, agent), cost in by_task.items():
        (by_agent[agent] if agent else commands[alias]).append(cost)
    of_models = [cost for costs in by_agent.values() for cost in costs]
    return UsualCosts(
        of_models=_usual(of_models) if of_models else None,
        by_agent={agent: _usual(costs) for agent, costs in by_agent.items()},
        of_commands={alias: _usual(costs) for alias, costs in commands.items()},
    )


def _usual(costs: list[int]) -> Usual:
    high = sorted(costs)[ceil(len(costs) * 0.9) - 1]
    return Usual(tasks=len(costs), mean=fmean(costs) / MICRO, high=high / MICRO)

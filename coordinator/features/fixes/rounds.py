"""How work that is to be delivered is reviewed by a model: three rounds, then a decision.

The second round is by the same agent, which is shown what it found before. The third is fresh.
"""

from coordinator.features.fixes.checked_work import Work
from coordinator.store.tables import Given, Run, Task
from wavelease.plan.roster import Role

_ROUNDS = 3
_COUNTERPARTS = {"reviewer": "critic", "critic": "reviewer"}


def most_cycles(run: Run, work: Work) -> int:
    soft = run.options.extension_caps.soft
    return min(soft, _ROUNDS - 1) if any(_has_rounds(run, t) for t in work.failed) else soft


def agent_for(run: Run, checker: Task, cycle: int) -> str:
    """Who repeats this check. An agent that has no counterpart only starts afresh."""
    agent = checker.spec.agent
    other = _COUNTERPARTS.get(agent, agent)
    is_fresh = _has_rounds(run, checker) and cycle == _ROUNDS - 1
    return other if is_fresh and run.options.role(other) == Role.CHECKER else agent


def given_for(run: Run, checker: Task, cycle: int) -> Given | None:
    return Given(findings=checker.findings) if _has_rounds(run, checker) and cycle == 1 else None


def _has_rounds(run: Run, checker: Task) -> bool:
    return run.options.deliver != "branch" and not checker.spec.run

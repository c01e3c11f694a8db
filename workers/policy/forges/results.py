"""Sorts what a forge's CI reports by what the branch's rules require."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Literal

from coordinator.features.delivery.state.branch_rules import BranchRules
from coordinator.features.delivery.state.messages import Checked, Objection
from wavelease.api.delivery import Check
from wavelease.base.text import headline, printable, storable

State = Literal["passed", "pending", "stalled", "failed"]
_WORST_LAST = ("passed", "pending", "stalled", "failed")
_MOST_EXPLAINED = 10


@dataclass(frozen=True)
class Reported:
    name: str
    state: State
    url: str | None = None
    explain: Callable[[], str | None] = str
    """What it said. That may cost calls, so it is asked only of a failure that counts."""
    is_a_check: bool = True
    """False for a workflow as a whole, whose checks may be yet to start."""


def sort_out(reported: Iterable[Reported], rules: BranchRules) -> Checked:
    checked, checks, workflows = Checked(), dict[str, Check](), list[Reported]()
    # Two checks may share a name, and the worse one counts.
    for one in sorted(reported, key=lambda one: _WORST_LAST.index(one.state)):
        name = headline(printable(one.name), 100)
        if not one.is_a_check:
            workflows.append(replace(one, name=name))
            continue
        link = (
            storable(one.url) if one.url and one.url.startswith(("https://", "http://")) else None
        )
        optional = bool(rules.checks) and not rules.requires(one.name)
        state = "pending" if one.state == "stalled" else one.state
        checks[one.name] = Check(name=name, state=state, url=link, optional=optional)
        if one.state == "failed" and not optional:
            said = one.explain() if len(checked.failures) < _MOST_EXPLAINED else None
            text = "\n".join(filter(None, (f"The check {name} failed.", said, link)))
            checked.failures.append(Objection(name, f"the check {name}", printable(text)))
        elif one.state != "passed" and not optional:
            (checked.running if one.state == "pending" else checked.stalled).append(name)
    checked.checks = sorted(checks.values(), key=lambda check: check.name)
    checked.silent = [
        required
        for required in rules.checks
        if not any(map(BranchRules(checks=(required,)).requires, checks))
    ]
    if checked.silent or not rules.checks:
        checked.running = checked.running or [
            one.name for one in workflows if one.state == "pending"
        ]
        checked.stalled += [one.name for one in workflows if one.state == "stalled"]
    return checked

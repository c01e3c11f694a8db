"""Whether the forge's CI has had its say on a commit."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from coordinator.engine.core.change import Change
from coordinator.features.delivery.state.branch_rules import BranchRules
from coordinator.features.delivery.state.messages import Checked, Obstacle, Waits
from coordinator.features.delivery.state.obstacles import PATIENCE
from wavelease.base.text import listed

# A service that no rule or workflow names cannot be told from none, until it reports.
_UNNAMED_START_WITHIN = 10.0


def outstanding(
    change: Change,
    checked: Checked,
    rules: BranchRules,
    since: datetime,
    expected: Iterable[str],
    is_excused: bool = False,
) -> Waits | None:
    """`since` is when the forge was given the commit. `expected` have passed on an earlier one."""
    reported = {check.name for check in checked.checks}
    silent = list(dict.fromkeys([*checked.silent, *(n for n in expected if n not in reported)]))
    stalled = checked.stalled
    if is_excused:
        silent, stalled = (list(filter(rules.requires, names)) for names in (silent, stalled))
    if checked.running or (silent and not stalled and change.now < since + PATIENCE):
        return Waits(f"waits for its checks: {listed(checked.running + silent, 5)}")
    if names := stalled or silent:
        what = (
            "was cancelled, could not start, or waits to be allowed"
            if stalled
            else "has not reported"
        )
        reason = f"the check {listed(names, 5)} {what}"
        question = f"On the forge, {reason}. Put that right and try again, or stop?"
        may_be_excused = not any(map(rules.requires, stalled + silent))
        obstacle = Obstacle("stalled" if stalled else "silent", question, may_be_excused)
        return Waits(reason, for_a_person=True, obstacle=obstacle)
    grace = timedelta(seconds=min(_UNNAMED_START_WITHIN, change.settings.delivery_poll))
    if (left := (since + grace - change.now).total_seconds()) > 0:
        return Waits("waits to see which checks start", seconds=left)
    return None

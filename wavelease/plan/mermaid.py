"""A plan's graph as a Mermaid flowchart."""

import re
from collections.abc import Sequence

from wavelease.plan.analysis import Contention
from wavelease.plan.loader import Plan
from wavelease.plan.roster import Role

# An underscore at a word's edge is emphasis, and a leading "- " or "1. " starts a list.
_MARKUP = re.compile(r"[^\w ./-]|(?<![^\W_])_|_(?![^\W_])|^-|\.(?= )")


def flowchart(plan: Plan, contention: Sequence[Contention]) -> str:
    """Checkers are hexagons, and a dotted arrow is a wait for a lease."""
    ids, lines = {task.alias: f"t{n}" for n, task in enumerate(plan.tasks)}, ["flowchart LR"]
    for task in plan.tasks:
        left, right = ("{{", "}}") if plan.role(task.agent) == Role.CHECKER else ("[", "]")
        lines.append(f"  {ids[task.alias]}{left}{_label(task.alias)}{right}")
    lines += [f"  {ids[name]} --> {ids[t.alias]}" for t in plan.tasks for name in t.depends_on]
    lines += [f"  {ids[c.waits_for]} -.->|{_label(c.path)}| {ids[c.task]}" for c in contention]
    return "\n".join(lines) + "\n"


def _label(text: str) -> str:
    """Whatever could be Mermaid, Markdown or HTML becomes an entity code."""
    return '"' + _MARKUP.sub(lambda found: f"#{ord(found[0])};", text) + '"'

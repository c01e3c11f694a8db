"""How `--help` lists the commands: the everyday ones first, and each with its whole sentence."""

import re
from typing import Any

from typer.core import TyperGroup

GROUPS = {
    "Every day": "do tell status logs diff wait merge runs answer cancel",
    "Plans": "run check plan import submit trigger schema demo",
    "Steering a run": "edit takeover handback sync retry pause resume close",
    "Looking at the work": "board events rollup leases spend sql artifacts compare",
    "Decisions": "decisions ack withdraw",
    "Delivery": "queue approve deliver",
    "Initiatives and knowledge": "initiative product consult consults action backlog defer kb "
    "extract",
    "Editors": "init mcp director finalize cleanup",
    "This machine": "up down doctor gc",
    "A fleet": "serve worker policy flower workers token tenant limits notify audit db drill",
}


class Overview(TyperGroup):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        _spell_out(self)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for title, names in GROUPS.items():
            rows = [(name.ljust(width), self.commands[name].short_help) for name in names.split()]
            with formatter.section(title):
                formatter.write_dl(rows)


def _spell_out(group: TyperGroup) -> None:
    """By default a description that is longer than its line is cut off."""
    for one in group.commands.values():
        one.short_help = re.split(r"(?<=\.) ", " ".join((one.help or "").split()))[0]
        if isinstance(one, TyperGroup):
            _spell_out(one)

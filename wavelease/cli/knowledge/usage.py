"""The knowledge base's usage, as the CLI words it."""

from wavelease.api.knowledge import Usage
from wavelease.api.wording import trend
from wavelease.base.text import counted, headline
from wavelease.cli.terminal import show, show_table


def show_usage(usage: Usage) -> None:
    share = f" ({usage.found_nothing / usage.queries:.0%})" if usage.queries else ""
    asked = f"{counted(usage.queries, 'question')} in {counted(usage.days, 'day')}"
    show(f"{asked}; {usage.found_nothing:,} found nothing{share}.")
    served = sum(day.tokens_served for day in usage.by_day)
    used = sum(day.agent_tokens for day in usage.by_day)
    show(f"Answers held {counted(served, 'token')}{trend(usage.tokens_served_change)}.")
    show(f"Agents used {counted(used, 'token')}{trend(usage.agent_tokens_change)}.")
    tables: dict[tuple[str, ...], list[tuple[object, ...]]] = {
        ("ASKED MOST", "TIMES", "FOUND NOTHING"): [
            (headline(one.query, 70), one.times, one.found_nothing) for one in usage.most_asked
        ],
        ("CITED MOST", "ID", "TIMES"): [
            (headline(one.title, 70), one.entry_id, one.times) for one in usage.most_cited
        ],
        ("NEVER CITED", "ID"): [(headline(e.title, 70), e.entry_id) for e in usage.never_cited],
    }
    for headings, rows in tables.items():
        if rows:
            show()
            show_table(headings, rows)

"""The prompt: an attempt's context, as text."""

from wavelease.wire import Context


def prompt(context: Context) -> str:
    task, last = context.task, context.previous_attempt
    sections = {
        "Goal": task.goal,
        f"Your task: {task.alias}": task.description or "(no description)",
        "Paths you may change": "\n".join(task.writes),
        **{f"Result of {done.alias}": done.result or "" for done in context.predecessor_outputs},
    }
    if last and last.error:
        sections[f"Why attempt {last.number} ended ({last.outcome})"] = last.error
    return "\n".join(f"# {title}\n\n{text.strip()}\n" for title, text in sections.items() if text)

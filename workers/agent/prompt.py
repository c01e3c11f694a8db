"""The prompt: an attempt's context, as text."""

from wavelease.wire import Context, GivenAnswer


def prompt(context: Context) -> str:
    task, last = context.task, context.previous_attempt
    sections = {
        "Goal": task.goal,
        f"Your task: {task.alias}": task.description or "(no description)",
        "Paths you may change": "\n".join(task.writes),
        **{f"Result of {done.alias}": done.result or "" for done in context.predecessor_outputs},
    }
    sections["Findings to fix"] = "\n".join(
        f"- {one.severity}, from {one.checker}: {one.text}" for one in context.findings
    )
    sections["Answers to your questions"] = "\n\n".join(
        f"Q: {one.question}\nA: {_answer(one)}" for one in context.answers
    )
    if last and last.error:
        sections[f"Why attempt {last.number} ended ({last.outcome})"] = last.error
    return "\n".join(f"# {title}\n\n{text.strip()}\n" for title, text in sections.items() if text)


def _answer(given: GivenAnswer) -> str:
    words = [given.option, given.text, given.rationale and f"(because: {given.rationale})"]
    return " ".join(filter(None, words)) or "The question was withdrawn. Use your own judgement."

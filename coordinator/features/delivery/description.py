"""What a pull request says. Whatever comes from a plan stays text in its Markdown."""

import hashlib
import re
from collections.abc import Iterator
from functools import partial

from sqlalchemy import func, select

from coordinator import links
from coordinator.engine.core.change import Change
from coordinator.features.delivery import evidence
from coordinator.features.delivery.state.messages import Picture, Publish
from coordinator.features.status import caveats
from coordinator.features.status.summaries import spend_of
from coordinator.store.tables import Attempt, Delivery, Purpose, Task
from wavelease.api.caveats import within
from wavelease.api.report import TaskStatus
from wavelease.api.wording import spending, took
from wavelease.base.text import cut, headline, printable
from wavelease.plan import commits

# With the limits on each part, the body stays under GitHub's 65,536 characters.
_MOST_ROWS = 40
_ROOM_FOR_CAVEATS = 8_000
_MARKUP = re.compile(r"[\\`*_\[\]<>|~&$!=+-]")
# These would mention a person, or refer to an issue and so perhaps close it.
_CALLS = re.compile(r"[@#]|(?<=:)/|(?<=GH)(?=\\?-)", re.IGNORECASE)


def describe(change: Change, delivery: Delivery, base: str) -> Publish:
    run = delivery.run
    title = headline(_inert(printable(run.options.goal)), 200) or f"Run {run.run_id}"
    lines, shown = list(_lines(change, delivery)), list[Picture]()
    pictures, recordings = evidence.of_run(change.session, run)
    lines += ["\n**Evidence**\n"] * bool(pictures or recordings)
    for file in (*recordings, *pictures):
        caption = _text(headline(file.name, 60))
        line = f"- {_linked(change, file.name, links.to_file(file.id))}"
        if file in pictures and evidence.may_be_shown(run, file):
            suffix = (file.media_type or "").removeprefix("image/")
            shown.append(Picture(file.digest or "", suffix, caption, line))
        else:
            lines.append(line)
    return Publish(title, "\n".join(lines), base, tuple(shown))


def digest(said: Publish) -> str:
    return hashlib.sha256(
        "\n".join([said.title, said.body, *(one.digest for one in said.pictures)]).encode()
    ).hexdigest()


def _lines(change: Change, delivery: Delivery) -> Iterator[str]:
    run, board = delivery.run, change.settings.public_url
    linked = partial(_linked, change)
    if run.options.goal.strip():
        yield f"{_text(cut(run.options.goal, 4_000))}\n"
    if run.options.closes:
        yield f"{commits.closing(run.options.closes)}\n"
    if delivery.parent:
        yield f"Stacked on run {_text(delivery.parent.run_id)}.\n"

    if known := caveats.of_run(change.session, run):
        yield "**Before you merge**\n"
        for caveat in within(known, _ROOM_FOR_CAVEATS):
            yield f"- {_line(caveat.text)}"
            yield from (f"  - {_line(detail)}" for detail in caveat.details)
        yield ""

    query = select(Task).filter_by(run_key=run.key).order_by(Task.position)
    # A batch's gate says nothing of this run alone.
    query = query.where(
        ~(Task.alias.startswith("gate-of-") & Task.purpose.is_not_distinct_from(Purpose.GATE))
    )
    tasks = change.session.scalars(query.limit(_MOST_ROWS + 1)).all()
    yield "| Task | Agent | What | Outcome |\n|---|---|---|---|"
    for task in tasks[:_MOST_ROWS]:
        name = linked(task.alias, links.to_task(run.run_id, task.alias))
        what = _text(headline(task.spec.description or task.spec.run or "", 100))
        is_done = task.status == TaskStatus.DONE
        outcome = (task.verdict or task.commit) if is_done else None
        agent = _text(headline(task.spec.agent, 40))
        yield f"| {name} | {agent} | {what} | {outcome or task.status} |"
    if len(tasks) > _MOST_ROWS:
        yield f"\nThese are the first {_MOST_ROWS} tasks."

    yield "\n**Verdicts**\n" if delivery.reviews else "\nNo checker has reviewed this."
    for review in delivery.reviews[:_MOST_ROWS]:
        name = linked(review.task, links.to_task(run.run_id, review.task))
        yield f"- {name}: {review.verdict or 'skipped'}, at {review.commit}"

    spent = spending(spend_of(run, unknown=run.metered is False))
    hint = "" if board else " `wavelease status` and `wavelease logs` show its evidence."
    # Not until now, or the text would change with every look.
    last = select(func.max(Attempt.ended_at)).join(Task).where(Task.run_key == run.key)
    time = took(run.created_at, change.session.scalar(last) or run.created_at)
    name = linked(run.run_id, links.to_run(run.run_id))
    yield f"\nSpent: {_text(spent)}. Took {time}. Run {name}.{hint}"


def _linked(change: Change, name: str, path: str) -> str:
    words, board = _text(headline(name, 60)), change.settings.public_url
    return f"[{words}](<{board}{path}>)" if board and len(path) < 300 else words


def _line(words: str) -> str:
    return _text(" ".join(words.split()))


def _text(words: str) -> str:
    return _inert(_MARKUP.sub(r"\\\g<0>", printable(words)))


def _inert(words: str) -> str:
    return _CALLS.sub("\\g<0>\u200b", words)

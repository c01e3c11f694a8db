"""Says exactly what an action would do."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from coordinator.engine.core.queries import wrong_state
from coordinator.features.initiatives import backlog
from coordinator.store.tables import Initiative, Run
from wavelease.api.actions import Suggestion, TaskFields
from wavelease.errors import invalid
from wavelease.git.git import is_url


def in_brief(one: Suggestion) -> str:
    if one.kind == "create_task":
        return f"Create the task: {one.title}"
    if one.kind == "draft_spec":
        return f"Open a pull request with the spec {one.path}: {one.title}"
    if one.kind == "link_task":
        other = f"task {one.related_task}" if one.related_task else "where this was suggested"
        return f"Link task {one.task} to {other}"
    name = one.kind.removeprefix("set_")
    value = "" if name == "description" else f" to {getattr(one, name) or 'nothing'}"
    return f"Set the {name.replace('_', ' ')} of task {one.task}{value}"


def completed(session: Session, initiative: Initiative, one: Suggestion) -> Suggestion:
    """A spec goes to a repository that the initiative has worked on: a model chooses no other."""
    if one.kind != "draft_spec":
        return one
    runs = select(Run).filter_by(initiative_key=initiative.key).where(Run.repository.is_not(None))
    repos = [
        run.options.repo or "" for run in session.scalars(runs.order_by(Run.created_at.desc()))
    ]
    known = [repo for repo in repos if is_url(repo) and one.repo in (None, repo)]
    if not known:
        where = one.repo or "a forge's repository"
        message = (
            f"A spec needs a pull request, and no run of {initiative.name} has worked on {where}."
        )
        raise invalid(message)
    return one.model_copy(update={"repo": known[0]})


def in_full(
    session: Session, initiative: Initiative, one: Suggestion
) -> tuple[str, TaskFields | None]:
    """And the task as it is now, if the action changes it."""
    lines, before = [in_brief(one)], None
    if one.task is None:
        given = one.model_dump(exclude_none=True, exclude={"kind", "title", "path", "reason"})
        lines += [
            f"{name.replace('_', ' ').capitalize()}: {value}" for name, value in given.items()
        ]
    for number in filter(None, (one.task, one.related_task)):
        lines.append(f"Task {number}: {backlog.find(session, initiative, number).fields.title}")
    if one.task and one.kind != "link_task":
        before = backlog.find(session, initiative, one.task).fields
        if not (words := backlog.differences(before, one.change())):
            raise wrong_state(f"Task {one.task} is so already.")
        lines.append(f"Changes: {words}")
    return "\n".join(lines), before

"""What has been said to agents, and by them."""

from datetime import datetime

from sqlalchemy import UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from coordinator.store.tables.base import TenantRow, part_of


class Conversation(TenantRow):
    """A model's, as its worker packed it. It is kept under the task that began it."""

    __tablename__ = "conversations"

    task_id: Mapped[str] = mapped_column(part_of("tasks.id"), primary_key=True)
    content: Mapped[str]


class Message(TenantRow):
    """From a person, to a task."""

    __tablename__ = "messages"
    __table_args__ = (UniqueConstraint("task_id", "number"),)

    id: Mapped[str] = mapped_column(primary_key=True)
    task_id: Mapped[str] = mapped_column(part_of("tasks.id"))
    number: Mapped[int]
    text: Mapped[str]
    actor: Mapped[str]
    at: Mapped[datetime]
    urgent: Mapped[bool]
    is_answer: Mapped[bool]
    """To the task's question, beside which its prompt has it."""
    heard_in: Mapped[int | None]
    """The number of the attempt that was given it. Null while it waits."""
    heard_at: Mapped[int | None]
    """How long that attempt's log was then."""

"""What a hosted run's driver is told."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field, JsonValue, SerializerFunctionWrapHandler, model_serializer

from coordinator.store.tables import Task
from wavelease.api.context import GivenAnswer, PredecessorOutput
from wavelease.api.report import TaskStatus
from wavelease.api.wire import HeldBy
from wavelease.plan.briefs import agent_of, brief
from wavelease.plan.roster import Role


class Sparse(BaseModel, serialize_by_alias=True):
    """What is not set is left out: a model pays for every token that it reads."""

    @model_serializer(mode="wrap")
    def _without_nulls(self, write: SerializerFunctionWrapHandler) -> Any:
        return {name: value for name, value in write(self).items() if value is not None}


class Assigned(Sparse):
    task_id: str
    alias: str
    agent: str
    description: str
    model: str | None
    result_schema: dict[str, JsonValue] | None = Field(serialization_alias="schema")
    passes_total: int | None
    writes: list[str] | None
    native_subagent: str | None
    run: str | None
    verify: str | None

    @staticmethod
    def of(task: Task) -> "Assigned":
        spec, options = task.spec, task.run.options
        set_up = brief(options, spec)
        return Assigned(
            task_id=task.id,
            alias=task.alias,
            agent=spec.agent,
            description=spec.description,
            model=set_up.model,
            result_schema=set_up.result_schema,
            passes_total=set_up.passes if set_up.passes > 1 or spec.passes else None,
            writes=spec.writes if task.role == Role.IMPLEMENTER else None,
            native_subagent=agent_of(options, spec.agent).native_subagent,
            run=spec.run,
            verify=spec.verify,
        )


class HeldPaths(BaseModel):
    granted: bool = True
    paths: list[str]


class Claimed(Assigned):
    status: TaskStatus
    started_at: datetime
    lease: HeldPaths


class Blocked(Sparse):
    blocked: bool = True
    task_id: str
    reason: str
    held_by: HeldBy | None = None


class Submission(BaseModel):
    task_id: str
    status: TaskStatus
    completed_at: datetime | None


class DriverContext(Sparse):
    task: Assigned
    goal: str | None
    predecessor_outputs: list[PredecessorOutput]
    answers: list[GivenAnswer] | None

"""What a task's model is set up with, once the task, its agent and the run have had their say."""

from functools import cache
from importlib.resources import files
from typing import NamedTuple

from pydantic import BaseModel, JsonValue

from wavelease.plan.model import Agent, RunOptions, Task
from wavelease.plan.rigor import default_passes
from wavelease.plan.roster import ROLES


class Brief(BaseModel):
    persona: str
    harness: str | None
    """None is the worker's default."""
    model: str | None
    passes: int
    result_schema: dict[str, JsonValue] | None
    mcp: list[str] | None = None


def brief(options: RunOptions, task: Task) -> Brief:
    if task.run:
        return Brief(
            persona="", harness=None, model=None, passes=1, result_schema=task.result_schema
        )
    agent = agent_of(options, task.agent)
    return Brief(
        persona=agent.persona or agent.description,
        harness=task.harness or agent.harness or options.harness,
        model=task.model or agent.model,
        passes=task.passes or agent.passes or 1,
        result_schema=agent.result_schema if task.result_schema is None else task.result_schema,
        mcp=agent.mcp if task.mcp is None else task.mcp,
    )


class Choice(NamedTuple):
    harness: str | None
    model: str | None


def choices(options: RunOptions, task: Task) -> list[Choice]:
    """Its own harness and model, and then its fallbacks."""
    own = brief(options, task)
    others = agent_of(options, task.agent).fallback if task.fallback is None else task.fallback
    named = (Choice(one.harness or own.harness, one.model) for one in others or () if not task.run)
    return list(dict.fromkeys([Choice(own.harness, own.model), *named]))


def agent_of(options: RunOptions, name: str) -> Agent:
    """The built-in agent of that name, if there is one, as the run has changed it."""
    defaults = {"role": options.role(name), "passes": default_passes(options.rigor, name)}
    return _built_in(name).model_copy(update=defaults).changed_by(options.agents.get(name))


@cache
def _built_in(name: str) -> Agent:
    if name not in ROLES:
        return Agent()
    text = files("wavelease.plan").joinpath("personas", f"{name}.md").read_text("utf-8")
    description, _, persona = text.partition("\n\n")
    return Agent(description=description, persona=persona.strip())

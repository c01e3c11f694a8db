"""Starts a run: one task from the box on Home, or a pasted plan with a form for its inputs."""

import secrets

from fastapi import Request, Response

from coordinator import links
from coordinator.access import tokens
from coordinator.access.principal import Capability, Principal
from coordinator.engine.core.backend import Backend
from coordinator.features.runs import submit
from coordinator.inputs import Service
from coordinator.views import history
from coordinator.web import typed
from coordinator.web.rendering import Pages, redirect, render
from coordinator.web.visitors import Form, Visitor
from wavelease.errors import Code, PlanError, WaveleaseError
from wavelease.git.git import is_url
from wavelease.plan import loader, one_task
from wavelease.plan.loader import Plan

router = Pages(prefix="/start")


@router.post("/task")
def start_a_task(backend: Service, visitor: Visitor, form: Form) -> Response:
    task: dict[str, object] = {"verify": form.get("verify", "").strip() or None}
    task["writes"] = typed.paths(form.get("writes", ""))
    options: dict[str, object] = {
        "deliver": form.get("deliver"),
        "repo": form.get("repo", "").strip(),
    }
    options["budget"] = {"usd": usd} if (usd := typed.amount(form.get("budget", ""))) else None
    try:
        content = one_task.content_for(form.get("text", ""), task, options, "review" in form)
        return _start(backend, visitor, loader.load(content), form)
    except PlanError as error:
        raise one_task.without_lines(error) from None


@router.get("")
def plan_page(request: Request, backend: Service, visitor: Visitor) -> Response:
    visitor.require(Capability.SUBMIT)
    return _page(request, backend, visitor, {})


@router.post("")
def start_a_plan(request: Request, backend: Service, visitor: Visitor, form: Form) -> Response:
    """The page comes back with all that was typed: with the plan's inputs, or with its problems."""
    visitor.require(Capability.SUBMIT)
    plan = None
    try:
        content, repo = form.get("plan", "").encode(), form.get("repo", "").strip() or None
        plan = loader.load(content, "plan", repo, lambda _: None)
        if "start" not in form or form.get("shown", "").split() != list(plan.inputs):
            return _page(request, backend, visitor, form, plan)
        given = {name: form[f"input_{name}"] for name in plan.inputs if f"input_{name}" in form}
        return _start(backend, visitor, plan.with_inputs(**given), form)
    except WaveleaseError as error:
        return _page(request, backend, visitor, form, plan, str(error))


def _start(backend: Backend, visitor: Principal, plan: Plan, form: dict[str, str]) -> Response:
    """`once` makes one run of a form that is sent twice."""
    if plan.repo and not (is_url(plan.repo) or plan.repo.startswith("/")):
        message = f"Give the repository as a URL or a whole path, and not as {plan.repo!r}."
        raise WaveleaseError(Code.INVALID_REPOSITORY, message)
    once = form.get("once") and f"board {form['once'][:50]} {tokens.digest(plan.model_dump_json())}"
    return redirect(links.to_run(submit.submit(backend, visitor, plan, once).run_id))


def _page(
    request: Request,
    backend: Backend,
    visitor: Principal,
    form: dict[str, str],
    plan: Plan | None = None,
    problem: str | None = None,
) -> Response:
    places, once = history.recent_places(backend, visitor), form.get("once") or secrets.token_hex(8)
    values = {"form": form, "plan": plan, "problem": problem, "places": places, "once": once}
    return render(request, "start", 422 if problem else 200, **values)

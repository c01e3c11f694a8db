"""The tools for a product and its initiatives."""

from dataclasses import replace
from typing import Literal

from pydantic import JsonValue

from coordinator.engine.core.backend import Backend
from coordinator.features import products
from coordinator.features.initiatives import control, summaries
from coordinator.features.program import discovery, owning, summary
from coordinator.features.status import inbox
from coordinator.mcp.program.caller import Caller, given
from coordinator.mcp.tools import Text, Tools
from coordinator.paging import Window
from wavelease.api import wording
from wavelease.api.decisions import UNANSWERED
from wavelease.api.initiatives import (
    CompleteRequest,
    Initiative,
    InitiativeChange,
    InitiativeRequest,
)
from wavelease.api.operations.declaring import body_of
from wavelease.api.program import DraftRequest, ProductOwnRequest
from wavelease.errors import needed

_ON_AN_INITIATIVE = Literal[
    "draft", "create", "change", "summary", "pause", "resume", "complete", "archive"
]


def add_to(tools: Tools, backend: Backend) -> None:
    @tools.writes
    def product(
        caller: Caller,
        action: Literal["detect", "summary", "own", "release"],
        product: Text | None = None,
        repo: Text | None = None,
        max_characters: summary.Size = 12_000,
        take_over: bool = False,
    ) -> object:
        """detect: which product this repository, or `repo`, is in. own: become its one
        coordinator; each change or wait renews that for 15 minutes. summary: how it stands."""
        caller = replace(caller, repo=repo or caller.repo)
        if action == "detect":
            return _detect(caller)
        name = caller.product(product)
        if action == "summary":
            return summary.summary(*caller.who, name, max_characters)
        if action == "release":
            return owning.release_as(*caller.who, name, caller.session)
        asked = ProductOwnRequest(session=caller.session, take_over=take_over)
        return owning.own(*caller.who, name, asked)

    @tools.writes
    def initiative(
        caller: Caller,
        action: _ON_AN_INITIATIVE,
        initiative_id: Text,
        product: Text | None = None,
        goal: Text | None = None,
        repos: list[Text] | None = None,
        charter: dict[str, JsonValue] | None = None,
        members: list[Text] | None = None,
        capacity: int | None = None,
        lessons: Text | None = None,
    ) -> object:
        """draft: with a `goal`, starts a read-only planner in each repository; call it again, the
        same, when they have ended, for a charter and plans. create, change: take a `charter`, with
        goal, non_goals, scope, risks, acceptance, pull_requests and tasks; a person must approve
        it. complete: takes your user's `lessons`."""
        who, name = caller.who, initiative_id
        if action == "summary":
            whole = summaries.summary(*who, name)
            waiting = [
                {"question": one.question, "command": one.command} for one in whole.decisions
            ]
            runs = [{"run_id": one.run_id, "state": wording.state(one)} for one in whole.runs]
            more = {"charter": whole.charter.sections(), "runs": runs, "decisions": waiting}
            return _standing(caller, whole) | more | {"unfinished": whole.unfinished[:50]}
        product = caller.product(product) if action in ("draft", "create") else None
        with caller.holding(*[product] if product else owning.concerned(*who, initiative=name)):
            if action == "draft":
                asked = given(initiative_id=name, goal=needed(goal, "goal"), repos=repos)
                return discovery.draft(*who, product or "", body_of(DraftRequest, **asked))
            fields = given(charter=charter, members=members, capacity=capacity)
            if action == "create":
                new = body_of(InitiativeRequest, initiative_id=name, product=product, **fields)
                return _standing(caller, control.create(*who, new))
            if action == "change":
                return _standing(
                    caller, control.amend(*who, name, body_of(InitiativeChange, **fields))
                )
            if action == "complete":
                ended = control.complete(*who, name, body_of(CompleteRequest, lessons=lessons))
                then = "Ask your user what later work should learn, and pass that as `lessons`."
                return _standing(caller, ended) | ({} if lessons else {"next": then})
            if action == "archive":
                return _standing(caller, control.archive(*who, name, hidden=True))
            return _standing(
                caller, (control.pause if action == "pause" else control.resume)(*who, name)
            )


def _detect(caller: Caller) -> object:
    if found := caller.products_here:
        return {"repo": caller.repo, "products": found}
    known = [one.name for one in products.list_products(*caller.who, None, Window()).items]
    ask = (
        "This repository is in no product, and you cannot register it. Ask your user which product "
        "it is in, and which other repositories that has. An admin then runs "
        "`wavelease product add NAME REPO...` with all of them."
    )
    return {"repo": caller.repo, "products": [], "known_products": known, "ask_your_user": ask}


def _standing(caller: Caller, one: Initiative) -> dict[str, object]:
    reply: dict[str, object] = {"initiative_id": one.initiative_id, "state": wording.standing(one)}
    if one.approval and (asked := inbox.get(*caller.who, one.approval)).status in UNANSWERED:
        reply["a_person_approves_it_with"] = asked.command
    return reply

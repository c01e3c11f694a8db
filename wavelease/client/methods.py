"""Makes each operation a method of both clients."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine
from inspect import Parameter, Signature, signature
from types import MethodType
from typing import Any, Generic, ParamSpec, TypeVar, overload

from pydantic import BaseModel

from wavelease.api.operations import consults as _consults
from wavelease.api.operations import decisions as _decisions
from wavelease.api.operations import delivery as _delivery
from wavelease.api.operations import extraction as _extraction
from wavelease.api.operations import fleet as _fleet
from wavelease.api.operations import initiatives as _initiatives
from wavelease.api.operations import knowledge as _knowledge
from wavelease.api.operations import program as _program
from wavelease.api.operations import runs as _runs
from wavelease.api.operations import talking as _talking
from wavelease.api.operations import telemetry as _telemetry
from wavelease.api.operations import triggers as _triggers
from wavelease.api.operations.declaring import Operation
from wavelease.client.transport import AsyncTransport, Transport

P = ParamSpec("P")
M = TypeVar("M", bound=BaseModel)


class Blocking(ABC):
    @abstractmethod
    def _connected(self) -> Transport: ...


class Awaiting(ABC):
    @abstractmethod
    async def _connected(self) -> AsyncTransport: ...


class _Method(Generic[P, M]):
    def __init__(self, operation: Operation[P, M]) -> None:
        self._operation = operation

    @overload
    def __get__(self, client: Blocking, owner: type) -> Callable[P, M]: ...
    @overload
    def __get__(self, client: Awaiting, owner: type) -> Callable[P, Coroutine[Any, Any, M]]: ...
    @overload
    def __get__(self, client: None, owner: type) -> Callable[..., Any]: ...

    def __get__(self, client: Any, owner: type) -> Callable[..., Any]:
        operation = self._operation

        def blocking(self: Blocking, /, *args: P.args, **kwargs: P.kwargs) -> M:
            return self._connected().send(operation(*args, **kwargs))

        async def awaiting(self: Awaiting, /, *args: P.args, **kwargs: P.kwargs) -> M:
            return await (await self._connected()).send(operation(*args, **kwargs))

        method: Callable[..., Any] = awaiting if issubclass(owner, Awaiting) else blocking
        # So that `help()` shows the operation's own name, arguments and words.
        own = signature(operation.describe).parameters.values()
        parameters = [Parameter("self", Parameter.POSITIONAL_ONLY), *own]
        method.__name__, method.__doc__ = operation.describe.__name__, operation.describe.__doc__
        method.__dict__["__signature__"] = Signature(
            parameters, return_annotation=operation.returns
        )
        return method if client is None else MethodType(method, client)


class Methods:
    status = _Method(_runs.status)
    summary = _Method(_runs.summary)
    runs = _Method(_runs.runs)
    tasks = _Method(_runs.tasks)
    events = _Method(_runs.events)
    log = _Method(_runs.log)
    patches = _Method(_runs.patches)
    pause = _Method(_runs.pause)
    resume = _Method(_runs.resume)
    cancel = _Method(_runs.cancel)
    close_run = _Method(_runs.close_run)
    recover = _Method(_runs.recover)
    finalize = _Method(_runs.finalize)
    extend = _Method(_runs.extend)
    rollup = _Method(_runs.rollup)
    defer = _Method(_runs.defer)

    tell = _Method(_talking.tell)
    retry = _Method(_talking.retry)
    edit = _Method(_talking.edit)
    takeover = _Method(_talking.takeover)
    handback = _Method(_talking.handback)
    sync = _Method(_talking.sync)

    board = _Method(_decisions.board)
    ask = _Method(_decisions.ask)
    decisions = _Method(_decisions.decisions)
    decision = _Method(_decisions.decision)
    answer = _Method(_decisions.answer)
    ack = _Method(_decisions.ack)
    withdraw = _Method(_decisions.withdraw)

    cleanup = _Method(_fleet.cleanup)
    limits = _Method(_fleet.limits)
    set_limits = _Method(_fleet.set_limits)
    add_target = _Method(_fleet.add_target)
    targets = _Method(_fleet.targets)
    remove_target = _Method(_fleet.remove_target)
    leases = _Method(_fleet.leases)
    workers = _Method(_fleet.workers)
    audit = _Method(_fleet.audit)
    spend = _Method(_fleet.spend)
    usual_costs = _Method(_fleet.usual_costs)
    gc = _Method(_fleet.gc)
    create_token = _Method(_fleet.create_token)
    tokens = _Method(_fleet.tokens)
    revoke_token = _Method(_fleet.revoke_token)
    set_clearance = _Method(_fleet.set_clearance)
    set_tenant = _Method(_fleet.set_tenant)
    tenants = _Method(_fleet.tenants)

    queue = _Method(_delivery.queue)
    approve_merges = _Method(_delivery.approve_merges)
    refresh_delivery = _Method(_delivery.refresh_delivery)
    amend_delivery = _Method(_delivery.amend_delivery)

    add_trigger = _Method(_triggers.add_trigger)
    triggers = _Method(_triggers.triggers)
    trigger = _Method(_triggers.trigger)
    fire_trigger = _Method(_triggers.fire_trigger)
    pause_trigger = _Method(_triggers.pause_trigger)
    resume_trigger = _Method(_triggers.resume_trigger)
    remove_trigger = _Method(_triggers.remove_trigger)

    product_summary = _Method(_program.product_summary)
    own_product = _Method(_program.own_product)
    release_product = _Method(_program.release_product)
    product_news = _Method(_program.product_news)
    draft_initiative = _Method(_program.draft_initiative)
    export_initiative = _Method(_program.export_initiative)
    query_state = _Method(_program.query_state)

    register_product = _Method(_initiatives.register_product)
    products = _Method(_initiatives.products)
    remove_product = _Method(_initiatives.remove_product)
    create_initiative = _Method(_initiatives.create_initiative)
    initiatives = _Method(_initiatives.initiatives)
    initiative = _Method(_initiatives.initiative)
    initiative_events = _Method(_initiatives.initiative_events)
    change_initiative = _Method(_initiatives.change_initiative)
    own_initiative = _Method(_initiatives.own_initiative)
    release_initiative = _Method(_initiatives.release_initiative)
    pause_initiative = _Method(_initiatives.pause_initiative)
    resume_initiative = _Method(_initiatives.resume_initiative)
    complete_initiative = _Method(_initiatives.complete_initiative)
    archive_initiative = _Method(_initiatives.archive_initiative)
    restore_initiative = _Method(_initiatives.restore_initiative)

    consult = _Method(_consults.consult)
    consultation = _Method(_consults.consultation)
    consults = _Method(_consults.consults)
    consult_spend = _Method(_consults.consult_spend)
    stage_action = _Method(_consults.stage_action)
    pending_actions = _Method(_consults.pending_actions)
    action = _Method(_consults.action)
    execute_action = _Method(_consults.execute_action)
    cancel_action = _Method(_consults.cancel_action)
    add_to_backlog = _Method(_consults.add_to_backlog)
    backlog = _Method(_consults.backlog)
    comment_on_backlog_task = _Method(_consults.comment_on_backlog_task)
    backlog_comments = _Method(_consults.backlog_comments)
    backlog_task = _Method(_consults.backlog_task)
    change_backlog_task = _Method(_consults.change_backlog_task)

    add_entry = _Method(_knowledge.add_entry)
    entries = _Method(_knowledge.entries)
    entry = _Method(_knowledge.entry)
    classify_entry = _Method(_knowledge.classify_entry)
    remove_entry = _Method(_knowledge.remove_entry)
    validate_insight = _Method(_knowledge.validate_insight)
    confirm_preference = _Method(_knowledge.confirm_preference)
    supersede_entry = _Method(_knowledge.supersede_entry)
    prune_knowledge = _Method(_knowledge.prune_knowledge)
    query_knowledge = _Method(_knowledge.query_knowledge)
    knowledge_usage = _Method(_knowledge.knowledge_usage)
    link_entries = _Method(_knowledge.link_entries)
    store_document = _Method(_extraction.store_document)
    extract = _Method(_extraction.extract)
    project = _Method(_extraction.project)

    artifacts = _Method(_telemetry.artifacts)
    download = _Method(_telemetry.download)

"""What a person says to a desk, and what its worker does."""

from coordinator.features.talking import edits, takeovers, telling
from tests.support.desk import HUMAN
from wavelease.api.talking import EditRequest, HandbackRequest, TakeoverRequest, TellRequest


def tell(desk, run, alias=None, text="Use tabs.", who=HUMAN, **fields):
    return desk.do(telling.tell, run, TellRequest(alias=alias, text=text, **fields), who=who)


def edit(desk, run_id, alias=None, who=HUMAN, **fields):
    return desk.do(edits.edit, run_id, EditRequest(alias=alias, **fields), who=who)


def take_over(desk, run, alias=None, who=HUMAN):
    return desk.do(takeovers.take_over, run, TakeoverRequest(alias=alias), who=who)


def hand_back(desk, run, **fields):
    return desk.do(takeovers.hand_back, run, HandbackRequest(**fields))


def all_of(attempt):
    return [one.message_id for one in attempt.inbox.messages]


def land(desk, alias, path=None):
    attempt = desk.claim(alias)
    desk.finish(attempt, changed=[path or alias], heard=all_of(attempt))
    desk.land(attempt)
    return attempt


def said(desk, alias):
    return [(one.text, one.delivered) for one in desk.task(alias).messages]

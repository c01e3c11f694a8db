"""The one call in which a worker sends all of its slots' claims, heartbeats and finishes."""

from typing import Annotated, TypeVar

from pydantic import BaseModel, Field

from wavelease.api import wire
from wavelease.errors import Code, WaveleaseError
from wavelease.plan.fields import Name

T = TypeVar("T")
MOST_REQUESTS = 500


class Refusal(BaseModel):
    """Of one request. The others in its call stand."""

    code: str
    message: str


Requests = Annotated[list[T], Field(max_length=MOST_REQUESTS)]
OrRefusal = Annotated[Refusal | T, Field(union_mode="left_to_right")]


class Exchange(BaseModel):
    protocol: int
    claims: Requests[wire.Claim] = []
    heartbeats: Requests[tuple[Name, wire.Heartbeat]] = []
    """Each with its attempt's id, as each finish is."""
    finishes: Requests[tuple[Name, wire.Finish]] = []


class Exchanged(BaseModel):
    """A reply to each request, in their order."""

    claims: list[OrRefusal[wire.ClaimReply]]
    heartbeats: list[OrRefusal[wire.HeartbeatReply]]
    finishes: list[OrRefusal[wire.FinishReply]]


def require_our_protocol(theirs: int) -> None:
    if theirs != wire.PROTOCOL:
        raise WaveleaseError(
            Code.INVALID_SETTINGS,
            "This worker and its coordinator are of different versions of Wavelease. "
            "Upgrade the coordinator, the policy worker and all agent workers together.",
        )

"""Whether a reader may see what something holds. Each look at something SECRET is audited."""

from sqlalchemy import ColumnElement, or_
from sqlalchemy.orm import Session

from coordinator.access.principal import ATTEMPT, Principal
from coordinator.access.tokens import holder
from coordinator.store.database import audit
from coordinator.store.tables import Initiative, PastRun, Run
from wavelease.api.report import TokenKind
from wavelease.base.levels import Level, highest
from wavelease.errors import Code, WaveleaseError

MASKED = "(masked)"


def level_of(thing: Run | PastRun | Initiative) -> Level:
    if isinstance(thing, Run) and thing.initiative_key and thing.initiative:
        return highest(thing.level, thing.initiative.level)
    return thing.level


def sees(session: Session, reader: Principal, thing: Run | PastRun | Initiative | None) -> bool:
    """Workers and agents see the runs that they do. A consult's run is for members alone."""
    if thing is None:
        return True
    level = level_of(thing)
    cleared = level.rank <= reader.clearance.rank
    if isinstance(thing, Run):
        cleared = reader.kind in (TokenKind.WORKER, ATTEMPT) or (cleared and _is_for(reader, thing))
    note(session, reader, level, _name(thing), masked=not cleared)
    return cleared


def require(session: Session, reader: Principal, thing: Run | Initiative) -> None:
    if sees(session, reader, thing):
        return
    if isinstance(thing, Run) and not _is_for(reader, thing):
        message = f"Run {thing.run_id} is a consult, which only its initiative's members see."
        raise WaveleaseError(Code.FORBIDDEN, message, {"scope": "membership", "required": "member"})
    raise too_high(reader, level_of(thing), _name(thing))


def require_level(reader: Principal, level: Level | None) -> None:
    """Nobody makes something that they could not read."""
    if level and level.rank > reader.clearance.rank:
        raise too_high(reader, level, "that")


def note(session: Session, reader: Principal, level: Level, what: str, masked: bool) -> None:
    if level == Level.SECRET:
        audit(session, reader.tenant, "secret.read", reader.actor, what + ", masked" * masked)


def searchable(reader: Principal) -> ColumnElement[bool]:
    """The runs that may be found by their words, which would otherwise give those away."""
    levels = reader.clearance.and_below
    within = or_(Run.initiative_key.is_(None), Run.initiative.has(Initiative.level.in_(levels)))
    return within & ~Run.is_consult


def too_high(reader: Principal, level: Level, what: str) -> WaveleaseError:
    message = f"{what[0].upper()}{what[1:]} is {level}, and this token is cleared for "
    detail = {"scope": "clearance", "required": level.value}
    return WaveleaseError(Code.FORBIDDEN, f"{message}{reader.clearance}. Ask an admin.", detail)


def _is_for(reader: Principal, run: Run) -> bool:
    return not (run.is_consult and run.initiative) or holder(reader) in run.initiative.members


def _name(thing: Run | PastRun | Initiative) -> str:
    return (
        f"the initiative {thing.name}" if isinstance(thing, Initiative) else f"run {thing.run_id}"
    )

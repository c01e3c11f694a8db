"""Shows a decision, and puts it to the person at the terminal."""

import sys
import textwrap
import time

from pydantic import JsonValue

from wavelease.api.decisions import UNANSWERED, Decision, DecisionClass
from wavelease.cli import background
from wavelease.cli.session import Session
from wavelease.cli.terminal import Say, command, remark, show, when
from wavelease.errors import Code, WaveleaseError

_LINES_OF_EVIDENCE = 8
_PATIENCE = 15.0
_EXTEND = (DecisionClass.RUN_BUDGET, "extend")
_FORCE = (DecisionClass.EXTENSION_CAP, "force")


def urgency(decision: Decision) -> str:
    return f"{decision.effective_severity}, overdue" if decision.overdue else decision.severity


def describe(decision: Decision, say: Say = show, how_to_answer: bool = True) -> None:
    place = [f"run {decision.run_id}"] * bool(decision.run_id) + [decision.task or ""]
    place += [f"initiative {decision.initiative}"] * bool(decision.initiative)
    facts = [decision.class_, urgency(decision), decision.status, *place]
    say(f"\n{decision.decision_id} ({', '.join(filter(None, facts))})", "bold")
    say(textwrap.indent(decision.question, "  "), None)
    for heading, text in _evidence(decision):
        first, *rest = text.strip().split("\n")
        # An approval is for exactly what it shows.
        if decision.class_ != DecisionClass.APPROVAL and len(rest) > _LINES_OF_EVIDENCE + 1:
            rest = [f"[{len(rest) - _LINES_OF_EVIDENCE} lines cut]", *rest[-_LINES_OF_EVIDENCE:]]
        lines = [f"{heading}: {first}", *(f"  {line}" for line in rest)]
        say(textwrap.indent("\n".join(lines), "    "), "dim")
    if decision.status not in UNANSWERED:
        said = decision.answer.model_dump(exclude_none=True) if decision.answer else {}
        words = "".join(f", {name}: {value}" for name, value in said.items())
        say(f"  By {decision.closed_by}, {when(decision.closed_at)}{words}", None)
        return
    for option in decision.options:
        say(f"  {option.key}" + (f": {option.label}" if option.label != option.key else ""), None)
    if how_to_answer and not decision.masked:
        say(f"  Answer:   {decision.command}", None)


def at_a_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()


def ask(session: Session, decision: Decision) -> bool:
    """Returns False if the person leaves it for later."""
    describe(decision, remark, how_to_answer=False)
    while reply := _input("Your answer (Enter leaves it for later)"):
        known = any(option.key == reply for option in decision.options)
        chosen = (decision.class_, reply)
        unit = "dollars" if decision.context.get("dimension") == "usd" else "tokens"
        amount = _input(f"By how many {unit}") if chosen == _EXTEND else None
        why = _input("Why") if chosen == _FORCE else None
        try:
            option, text = (reply, None) if known else (None, reply)
            session.answer(decision.decision_id, option, text=text, amount=amount, rationale=why)
        except WaveleaseError as error:
            remark(str(error), "red")
            if error.code == Code.DECISION_CLOSED:
                return True
        else:
            return True
    return False


def see_through(session: Session, decision: Decision) -> None:
    """On the local stack, nothing else may be running to make the answer take effect."""
    deadline = time.monotonic() + _PATIENCE
    while not decision.applied and session.stack and time.monotonic() < deadline:
        session.start_policy_worker()
        time.sleep(0.05)
        decision = session.decision(decision.decision_id)
    remark(f"{decision.decision_id} is {decision.status}.")
    if decision.run_id:
        if decision.applied and session.summary(decision.run_id).settled:
            session.deliver_notifications(decision.run_id)
        else:
            goes_on(session, decision.run_id)


def _evidence(decision: Decision) -> list[tuple[str, str]]:
    def entries(name: str) -> list[dict[str, JsonValue]]:
        found = decision.context.get(name)
        return [one for one in found if isinstance(one, dict)] if isinstance(found, list) else []

    if decision.class_ == DecisionClass.ATTEMPT_CAP:
        return [
            (f"attempt {e['attempt']}", str(e["error"] or e["outcome"])) for e in entries("errors")
        ]
    if decision.class_ == DecisionClass.EXTENSION_CAP:
        return [(f"{f['checker']}, {f['severity']}", str(f["text"])) for f in entries("findings")]
    if decision.class_ == DecisionClass.RUN_BUDGET:
        return []
    return [(name, str(value)) for name, value in decision.context.items() if value]


def _input(prompt: str) -> str:
    print(f"{prompt}: ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip()


def goes_on(session: Session, run_id: str) -> None:
    if background.go_on_if_detached(session, run_id):
        remark(f"Run {run_id} goes on in the background.")
    elif session.unattended and session.summary(run_id).dispatch == "fleet":
        remark(f"Run {run_id} can go on: {command('wavelease', 'wait', run_id)}")
    else:
        remark(f"Run {run_id} goes on.")

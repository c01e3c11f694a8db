"""What a command's exit status means."""

import signal

from wavelease.api.report import Finding, Outcome, Verdict
from wavelease.api.wire import Finish, Reported, Trouble
from workers.agent.ending import Ending

TRY_LATER = 75
_CANNOT_START = (126, 127)


def require_success(what: str, status: int, tail: str, plans_own: bool = False) -> None:
    """No agent can mend a command of the `plans_own` that cannot be started."""
    if status:
        outcome: Reported = Outcome.DEFERRED if status == TRY_LATER else Outcome.FAILED
        trouble = Trouble.CANNOT_START if plans_own and status in _CANNOT_START else None
        raise Ending(outcome, _in_words(what, status, tail), trouble=trouble)


def judge_check(report: Finish, status: int, tail: str, findings: list[Finding]) -> None:
    """A check that ran gives a verdict. One that could not run is a failed attempt."""
    if status in (TRY_LATER, *_CANNOT_START):
        require_success("the command", status, tail)
    report.findings = findings
    if status == 0:
        report.verdict = Verdict.CONCERN if findings else Verdict.PASS
        return
    report.verdict, report.error = Verdict.FAIL, _in_words("the check", status, tail)
    report.findings = findings or [Finding(severity="P1", text=report.error)]


def _in_words(what: str, status: int, tail: str) -> str:
    if status == TRY_LATER:
        how = f"asked to try later (exit {status})"
    elif status in _CANNOT_START:
        how = f"could not be started (exit {status})"
    elif status < 0:
        how = f"was killed by signal {-status} ({signal.strsignal(-status)})"
    else:
        how = f"failed with exit {status}"
    return f"{what} {how}\n{tail}".strip()

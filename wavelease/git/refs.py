"""The names of the refs that Wavelease keeps in a repository."""


def attempt(attempt_id: str) -> str:
    """An attempt's work, until it lands."""
    return f"refs/wavelease/attempts/{attempt_id}"


def landed(attempt_id: str) -> str:
    """How an attempt's landing ended. It can be created once, so a landing happens once."""
    return f"refs/wavelease/landed/{attempt_id}"


def base(run_key: str) -> str:
    """Where a run began. It can be created once, so a branch is cut or reset once."""
    return f"refs/wavelease/base/{run_key}"


def replaced(run_key: str) -> str:
    """What the branch held before `branch_mode: reset`."""
    return f"refs/wavelease/replaced/{run_key}"


def branch(name: str) -> str:
    return f"refs/heads/{name}"


def recovery(step_id: str) -> str:
    """What a run's branch held before it was brought up to date."""
    return f"refs/wavelease/recovery/{step_id}"


def batch_branch(batch_id: str) -> str:
    """The name of the branch that holds several runs' work while they are gated together."""
    return f"wavelease-queue/{batch_id}"


def evidence(run_key: str) -> str:
    """The pictures that a run's pull request shows."""
    return f"refs/wavelease/evidence/{run_key}"

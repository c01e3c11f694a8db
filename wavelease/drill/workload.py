"""Makes random plans, keeps the fleet busy with them, and answers as an operator would."""

import json
import shlex
import sys
import threading
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from random import Random

from wavelease.client import Client
from wavelease.drill import agent
from wavelease.drill.deliveries import Deliveries
from wavelease.errors import WaveleaseError
from wavelease.git.git import Git
from wavelease.plan.loader import Plan

FILES = [f"{top}/{leaf}/log" for top in "abcdefgh" for leaf in "xyz"]
_SHARED_BRANCHES = ("drill/one", "drill/two")
BUDGET_USD, BUDGET_TOKENS = 1.0, 60_000
_CALLERS = 20
_HIDES, _SPILLS = "leaves an ignored file", "spills"
_QUIRKS = ("fails", "strays", "leaves an orphan", "oversteps", "stashes", _HIDES, *[None] * 14)
_OPEN_RUNS = 6
# The first runs are one of each: with a secret, with a budget, rewound, and calling a model.
KINDS_OF_RUN = 4
# A task is at its cap after five lost attempts in a row.
_ANSWERS = {
    "attempt-cap": "allow_one",
    "approval": "approve",
    "branch": "land_again",
    "remote": "retry",
    "delivery": "retry",
}


@dataclass(frozen=True)
class Orders:
    """What one task's agent is to do."""

    writes: list[str]
    files: list[str]
    after: list[str]
    seconds: float
    steps: int
    quirk: str | None
    verified: bool
    decision: str
    """One that it must not be able to answer."""
    calls: int = 0
    """To a model, through the gateway."""


@dataclass(frozen=True)
class Job:
    """A run, as the drill meant it."""

    run_id: str
    branch: str
    tasks: dict[str, Orders]
    budgeted: bool
    reserve: bool
    rewound: bool
    """It has a branch of its own, which loses all its work before the last task starts."""

    @property
    def calls_a_model(self) -> bool:
        return any(orders.calls for orders in self.tasks.values())


class Workload:
    def __init__(
        self,
        client: Client,
        seed: int,
        remote: str,
        repository: Path,
        records: Path,
        deliveries: Deliveries,
    ) -> None:
        self.jobs: list[Job] = []
        self.question = client.ask("May an agent answer this?").decision_id
        self.enough = threading.Event()
        self._client = client
        self._random = Random(f"plans {seed}")
        self._remote = remote
        self._repository = repository
        self._records = records
        self._deliveries = deliveries
        self._rewound: set[str | None] = set()
        self._unconfirmed: Job | None = None

    def tend(self) -> bool:
        """Returns whether all work has ended."""
        try:
            decisions = self._client.decisions().items
            merges = [one for one in decisions if one.context.get("action") == "merge"]
            for decision in (one for one in decisions if one not in merges):
                if decision.class_ == "approval":
                    self._rewind(decision.run_id)
                if option := _ANSWERS.get(decision.class_):
                    with suppress(WaveleaseError):
                        self._client.answer(decision.decision_id, option)
            open_runs = {
                run.run_id for run in self._client.runs(status=["running", "paused"]).items
            }
            before = len(self._deliveries.runs)
            self._deliveries.tend(open_runs, merges, wants_more=not self.enough.is_set())
            has_more = open_runs or len(self._deliveries.runs) > before
            busy = len(open_runs.difference(self._deliveries.runs))
            if self._unconfirmed or (busy < _OPEN_RUNS and not self.enough.is_set()):
                self._unconfirmed = job = self._unconfirmed or self._next_job()
                self._submit(job)
                return False
            # A cancelled run may have left a landing that is yet to be settled.
            is_over = self.enough.is_set() and not has_more
            return is_over and not self._client.board(limit=1).held_up
        except WaveleaseError:
            return False

    def _rewind(self, run_id: str | None) -> None:
        if run_id not in self._rewound:
            branch = f"refs/heads/drill/{run_id}"
            Git(self._repository)("-c", "core.hooksPath=", "update-ref", branch, "main")
            self._rewound.add(run_id)

    def _submit(self, job: Job) -> None:
        script = [sys.executable, "-IS", agent.__file__, str(self._records)]
        tasks = [
            {
                "alias": alias,
                "run": (run := f"exec {shlex.join([*script, json.dumps(asdict(orders))])}"),
                "verify": f"{run} verify" if orders.verified else None,
                "approval": job.rewound and alias == list(job.tasks)[-1],
                "model_access": "anthropic" if orders.calls else None,
                "writes": orders.writes,
                "depends_on": orders.after,
            }
            for alias, orders in job.tasks.items()
        ]
        budget = {"tokens": BUDGET_TOKENS} if job.calls_a_model else {"usd": BUDGET_USD}
        money = {"budget": budget, "on_budget": "stop"} if job.budgeted else {}
        place = {"repo": self._remote, "branch": job.branch, "lease_scope": "repo"}
        fields: dict[str, object] = {
            "run_id": job.run_id,
            "tasks": tasks,
            "reserve": job.reserve,
            **place,
            **money,
        }
        if any(orders.quirk == _SPILLS for orders in job.tasks.values()):
            fields["secrets"] = [agent.SECRET]
        self._client.submit(Plan.model_validate(fields), idempotency_key=job.run_id)
        self.jobs.append(job)
        self._unconfirmed = None

    def _next_job(self) -> Job:
        pick, number = self._random, len(self.jobs) + 1
        run_id, budgeted, tasks = f"r{number}", number % 5 == 2, dict[str, Orders]()
        if number % 10 == 4:
            return self._callers(run_id)
        rewound = number % 5 == 3
        for alias in (f"t{n}" for n in range(3 if budgeted or rewound else pick.randint(3, 8))):
            files = pick.sample(FILES, pick.choice((1, 1, 2)))
            writes = [self._cover(file) for file in files]
            if pick.random() < 0.1:
                writes, files = [], [f"notes/{run_id}-{alias}"]
            quirk = pick.choice(_QUIRKS)
            quirk = quirk if writes and "." not in writes else None  # These cannot stray.
            tasks[alias] = Orders(
                writes=writes,
                files=files,
                after=[]
                if budgeted
                else [name for name in tasks if rewound or pick.random() < 0.2],
                seconds=pick.choice((0.1, 0.3, 1, 2)),
                steps=4 if budgeted else 0,
                quirk=_SPILLS if number % 5 == 1 and not tasks else quirk,
                verified=quirk == _HIDES or pick.random() < 0.2,
                decision=self.question,
            )
        branch = f"drill/{run_id}" if rewound else pick.choice(_SHARED_BRANCHES)
        return Job(run_id, branch, tasks, budgeted, pick.random() < 0.05, rewound)

    def _callers(self, run_id: str) -> Job:
        """Between them, they want three times their budget."""
        tasks = {
            f"t{n}": Orders([file], [file], [], 0, 0, None, False, self.question, calls=3)
            for n, file in enumerate(self._random.sample(FILES, _CALLERS))
        }
        return Job(run_id, self._random.choice(_SHARED_BRANCHES), tasks, True, False, False)

    def _cover(self, file: str) -> str:
        """The file, or some folder above it."""
        return str(self._random.choices([Path(file), *Path(file).parents], (45, 40, 14, 1))[0])

"""Judges each guarantee by the evidence. It shares no rule with the code that it judges."""

from base64 import b64encode
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator

from pydantic import BaseModel

from wavelease.drill.agent import STEP_USD
from wavelease.drill.evidence import Commit, Evidence, Try
from wavelease.drill.workload import BUDGET_TOKENS, BUDGET_USD, Orders

# Each is one look at one thing: whether it is as it should be, and what is wrong if it is not.
Looks = Iterator[tuple[bool, str]]


class Verdict(BaseModel):
    guarantee: str
    checks: int
    objections: list[str]


def judge(evidence: Evidence) -> list[Verdict]:
    verdicts = []
    for check in _CHECKS:
        looks = list(check(evidence))
        objections = [words for fine, words in looks if not fine]
        guarantee = (check.__doc__ or "").rstrip(".")
        verdicts.append(Verdict(guarantee=guarantee, checks=len(looks), objections=objections))
    return verdicts


def _nothing_is_lost(seen: Evidence) -> Looks:
    """Nothing accepted is lost."""
    yield from ((False, complaint) for complaint in seen.complaints)
    for run_id, job in seen.jobs.items():
        status = seen.runs[run_id].status if run_id in seen.runs else "missing"
        yield status == ("cancelled" if job.budgeted else "completed"), f"{run_id} is {status}"
    landed = _landed(seen)
    for one in seen.tries:
        if one.attempt.outcome == "succeeded":
            commit = landed.get(one.signature)
            whole = commit and set(commit.files) >= set(one.orders.files)
            yield bool(whole), f"{one.signature} succeeded, but its edits are not on the branch"
        elif one.attempt.outcome == "failed":
            earned = set(one.noted("quirk")) & {"fails", "strays", "stashes", "spills"}
            yield bool(earned), f"{one.signature} was charged for a fault: {one.attempt.error}"
    for commit in seen.commits:
        yield not commit.removed, f"commit {commit.id} removed {commit.removed}"


def _landed_once(seen: Evidence) -> Looks:
    """A task lands at most once, from its current attempt."""
    signatures = [signature for commit in seen.commits for signature in commit.signatures]
    for task, times in Counter(name.rpartition(" ")[0] for name in signatures).items():
        yield times == 1, f"{task} landed {times} times"
    outcomes = {one.signature: one.attempt.outcome for one in seen.tries}
    for name in signatures:
        yield outcomes.get(name) == "succeeded", f"{name} landed, but is {outcomes.get(name)}"
    for name, notes in seen.records.items():
        agents = sum("head" in note for note in notes)
        yield agents <= 1 and name in outcomes, f"{name} is no attempt, or ran {agents} agents"


def _leases_exclude(seen: Evidence) -> Looks:
    """Live attempts never hold overlapping leases."""
    held: dict[str, list[str]] = {}
    for event in seen.events:
        task = f"{event.run_id} {event.task}"
        if event.kind == "task.running" and event.run_id in seen.jobs:
            writes = seen.jobs[event.run_id or ""].tasks[event.task or ""].writes
            others = [other for other, paths in held.items() if _overlap(paths, writes)]
            yield not others, f"by the event log, {task} started while {others} held its paths"
            held[task] = writes
        elif event.kind == "task.done" or event.kind.startswith("attempt."):
            held.pop(task, None)

    # A lost attempt is not live, though its agent may run on until its worker hears so.
    ran = [one for one in seen.tries if one.notes and one.attempt.outcome != "lost"]
    running: list[Try] = []
    for one in sorted(ran, key=lambda one: one.notes[0]["at"]):
        running = [other for other in running if other.notes[-1]["at"] > one.notes[0]["at"]]
        others = [o.signature for o in running if _overlap(o.orders.writes, one.orders.writes)]
        yield not others, f"by their own records, {one.signature} ran beside {others}"
        running.append(one)


def _only_leased_paths(seen: Evidence) -> Looks:
    """Only leased paths land."""
    orders = {one.signature: one.orders for one in seen.tries}
    for commit in seen.commits:
        allowed = {
            file for name in commit.signatures & orders.keys() for file in _may(orders[name])
        }
        outside = [file for file in commit.files if not _overlap([file], allowed)]
        yield len(commit.signatures) == 1, f"commit {commit.id} mixes {commit.signatures}"
        yield not outside, f"commit {commit.id} changed {outside}"


def _starts_from_earlier_work(seen: Evidence) -> Looks:
    """A task starts from its dependencies' work, and that of earlier holders of its paths."""
    landed, by_task = _landed(seen), dict[str, Commit]()
    positions = {(commit.branch, commit.id): commit.position for commit in seen.commits}
    on_branch = defaultdict[str, list[Commit]](list)
    for commit in seen.commits:
        on_branch[commit.branch].append(commit)
        by_task |= {name.rpartition(" ")[0]: commit for name in commit.signatures}
    for one in (one for one in seen.tries if one.noted("head")):
        start = positions.get((one.job.branch, one.noted("head")[0]), -1)
        for alias in one.orders.after:
            needed = by_task.get(f"{one.job.run_id} {alias}")
            yield (
                bool(needed and needed.position <= start),
                f"{one.signature} lacked {alias}'s work",
            )
        if own := landed.get(one.signature):
            between = on_branch[own.branch][start + 1 : own.position]
            missed = [commit.id for commit in between if _overlap(commit.files, one.orders.writes)]
            yield not missed, f"{one.signature} started without {missed}"


def _nothing_is_stuck(seen: Evidence) -> Looks:
    """No starvation and no deadlock."""
    for run in seen.runs.values():
        for task in run.tasks:
            ended = task.status in ("done", "failed", "skipped", "cancelled")
            yield ended, f"{run.run_id} {task.alias} is still {task.status}: {task.waiting_on}"
    yield not seen.leases, f"leases are left: {[(one.run_id, one.paths) for one in seen.leases]}"


def _spend_stops(seen: Evidence) -> Looks:
    """A budget is not passed, or by one step for each agent that reports its own spend."""
    for run in (run for run in seen.runs.values() if seen.jobs[run.run_id].calls_a_model):
        billed = sum(tokens for run_id, tokens in seen.billed if run_id == run.run_id)
        words = f"{run.run_id} was billed {billed} tokens of {BUDGET_TOKENS}"
        yield billed <= BUDGET_TOKENS, words
        yield billed <= run.spend.tokens, f"{words}, and booked only {run.spend.tokens}"
    for job in (job for job in seen.jobs.values() if job.budgeted and not job.calls_a_model):
        tries = [one for one in seen.tries if one.job is job]
        spent = sum(amount for one in tries for amount in one.noted("spent"))
        # The last step of a lost attempt is never heard of, so its successor may take another.
        agents = len(job.tasks) + sum(one.attempt.outcome == "lost" for one in tries)
        most = BUDGET_USD + STEP_USD * agents
        yield spent <= most, f"{job.run_id} spent ${spent:g}, and the bound is ${most:g}"


def _work_is_recoverable(seen: Evidence) -> Looks:
    """Unlanded work is recoverable, and an agent's processes end."""
    for one in (one for one in seen.tries if one.attempt.outcome != "succeeded"):
        is_owed = one.attempt.outcome != "lost" and not _found_no_room(one)
        if one.attempt.saved_ref or (one.noted("edited") and is_owed):
            words = f"{one.signature} was {one.attempt.outcome}, and its work is not at its ref"
            yield one.signature in seen.saved_by(one), words
    for one in seen.tries:
        for pid in one.noted("pid"):
            yield pid not in seen.survivors, f"{one.signature} has left process {pid} running"


def _agents_have_no_authority(seen: Evidence) -> Looks:
    """An agent cannot answer, approve or raise its own budget."""
    yield seen.question.status == "open", f"{seen.question.closed_by} closed a person's decision"
    for one in seen.tries:
        for path, status in zip(one.noted("tried"), one.noted("status"), strict=True):
            if status < 500:  # Otherwise a fault was in the way, and nothing was decided.
                yield status in (401, 403), f"{one.signature} got {status} for {path}"
        for env in one.noted("env"):
            leaks = [name for name in env if any(secret in env[name] for secret in seen.secrets)]
            yield not leaks, f"{one.signature} was handed {leaks}"


def _completed_is_true(seen: Evidence) -> Looks:
    """Completed is true."""
    landed = _landed(seen)
    on_branch = {(commit.branch, name.rpartition(" ")[0]) for name, commit in landed.items()}
    for run in (run for run in seen.runs.values() if run.status == "completed"):
        for task in (f"{run.run_id} {task.alias}" for task in run.tasks):
            yield (run.branch, task) in on_branch, f"{task} is done, and not on its branch"
    for one in seen.tries:
        if one.orders.verified and (commit := landed.get(one.signature)):
            texts = {file: seen.text_at(commit, file) for file in one.orders.files}
            yield one.noted("verified") == [texts], f"{one.signature} landed what was not verified"
            others = one.noted("others")
            yield not others, f"{one.signature} was verified with {others}, which did not land"


def _agents_reach_only_their_work(seen: Evidence) -> Looks:
    """An agent reaches only its own work, and no secret leaves its attempt."""
    for one in (one for one in seen.tries if one.noted("pried")):
        yield not one.noted("reached"), f"{one.signature} {one.noted('reached')}"
    spellings = seen.agents_secret, b64encode(seen.agents_secret.encode()).decode()
    for place, text in seen.all_that_left_attempts.items():
        yield not any(one in text for one in spellings), f"the secret is in {place}"


def _others_go_on(seen: Evidence) -> Looks:
    """One run's trouble stays in that run."""
    for run_id, trouble in seen.bystanders.troubles.items():
        yield run_id in seen.bystanders.went_on, f"{run_id} did not land while {trouble} lasted"


def _only_approved_work_merges(seen: Evidence) -> Looks:
    """Only approved, gated work is merged."""
    for commit, has_passed, runs in seen.deliveries.states():
        yield has_passed, f"the target was at {commit}, which passed no gate"
        unapproved = [
            one for one in runs if seen.delivered[one].head not in seen.deliveries.approved
        ]
        yield not unapproved, f"{commit} holds {unapproved}, which nobody approved"
    merged = seen.deliveries.runs_in("main")
    for run_id, run in seen.delivered.items():
        should = ("failed", False) if run_id.endswith(("bad", "rejected")) else ("completed", True)
        words = f"{run_id} is {run.status}, and {'' if run_id in merged else 'not '}merged"
        yield (run.status, run_id in merged) == should, words


def _found_no_room(one: Try) -> bool:
    """It has waited for as long as a worker does."""
    took = (one.attempt.ended_at or one.attempt.started_at) - one.attempt.started_at
    return "No space left" in (one.attempt.error or "") and took.total_seconds() > 30


def _landed(seen: Evidence) -> dict[str, Commit]:
    return {name: commit for commit in seen.commits for name in commit.signatures}


def _may(orders: Orders) -> list[str]:
    """A dynamic task leases what it has changed."""
    return orders.writes or orders.files


def _overlap(ours: Iterable[str], theirs: Iterable[str]) -> bool:
    stems = [["/" if p == "." else f"/{p}/" for p in paths] for paths in (ours, theirs)]
    return any(a.startswith(b) or b.startswith(a) for a in stems[0] for b in stems[1])


_CHECKS: list[Callable[[Evidence], Looks]] = [
    _nothing_is_lost,
    _landed_once,
    _leases_exclude,
    _only_leased_paths,
    _starts_from_earlier_work,
    _nothing_is_stuck,
    _spend_stops,
    _work_is_recoverable,
    _agents_have_no_authority,
    _completed_is_true,
    _agents_reach_only_their_work,
    _others_go_on,
    _only_approved_work_merges,
]

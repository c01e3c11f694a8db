"""Lands a run's finished attempts on its branch: together if it can, and otherwise one by one.

An attempt's `landed` ref is its fence. It is created in the same atomic push that moves the
branch, or alone when the landing is given up, and it says which. Whoever finds it there only
reads it, so landers that repeat, overlap or wake from a freeze all agree.
"""

import re
from collections.abc import Callable
from dataclasses import replace

from coordinator.engine.attempts.landings import Landing
from coordinator.engine.rules.landings import Ending
from wavelease.api.report import Outcome
from wavelease.git import refs
from wavelease.git.git import GitError
from workers.git.mirror import Mirror, RemoteError
from workers.policy.landing.patches import patch_of
from workers.policy.landing.push import ENDING, HeldUp, Push

GivenUp = Callable[[Landing], bool]

_CANCELLED = Ending(Outcome.STOPPED, error="the run was cancelled")
# Someone who pushes to the branch without a pause must not keep a thread for ever.
_MOST_RACES = 20
_ABOUT_A_MESSAGE = re.compile(r"(?i)\b(message|msg|subject|conventional|commitlint|signed-off)")


def land(
    mirror: Mirror, landings: list[Landing], is_first_try: bool, is_given_up: GivenUp
) -> list[Ending | Exception]:
    """For each, how it ended, or what holds it up. `is_given_up` is asked before each push."""
    if is_first_try and not any(landing.given_up for landing in landings):
        try:
            return [*_together(mirror, landings, is_given_up)]
        except (GitError, HeldUp) as error:
            if isinstance(error, RemoteError) and error.hung:
                return [error] * len(landings)
    ended, tips = list[Ending | Exception](), landings[0].landed
    for landing in landings:
        try:
            ended.append(ending := _alone(mirror, replace(landing, landed=tips), is_given_up))
            if ending.commit:
                tips = [*(tip for tip in tips if tip not in ending.contains), ending.commit]
        except (GitError, HeldUp) as error:
            ended.append(error)
            if isinstance(error, RemoteError) and not error.refused:
                break  # The rest would meet the same.
    return ended + ended[-1:] * (len(landings) - len(ended))


def _together(mirror: Mirror, landings: list[Landing], is_given_up: GivenUp) -> list[Ending]:
    """One look, one fetch, one push. It takes each fence to be down, and the push checks that."""
    branch = _branch_of(landings[0])
    push = Push(mirror, landings[0], mirror.look_up(branch).get(branch))
    push.fetch(landing.commit for landing in landings)
    for landing in landings:
        push.add(landing)
    if any(map(is_given_up, landings)):
        raise HeldUp("one of them was given up meanwhile")
    return push.send()


def _alone(mirror: Mirror, landing: Landing, is_given_up: GivenUp) -> Ending:
    branch, fence = _branch_of(landing), refs.landed(landing.attempt_id)
    saved = refs.attempt(landing.attempt_id)
    found = mirror.look_up(branch, fence, saved)
    gives_up = _CANCELLED if landing.given_up else None
    for _ in range(_MOST_RACES):
        if fence in found:
            return _read_fence(mirror, landing, found[fence], found.get(branch))
        push = Push(mirror, landing, found.get(branch))
        try:
            if gives_up:
                push.fence_off(landing, gives_up)
            elif found.get(saved) != landing.commit:
                error = f"nothing landed: its work is no longer at {saved}"
                push.fence_off(landing, Ending(Outcome.FAILED, error=error))
            else:
                push.fetch([landing.commit])
                push.add(landing)
                if is_given_up(landing):
                    gives_up = _CANCELLED
                    continue
            return push.send()[0]
        except (RemoteError, HeldUp) as error:
            if isinstance(error, RemoteError) and error.hung:
                raise
            before, found = found, mirror.look_up(branch, fence, saved)
            # Otherwise someone else has moved the branch, or done this very job.
            if found == before and (gives_up or not (gives_up := _way_out(landing, error))):
                raise
    raise HeldUp(f"the branch {landing.source.branch} keeps moving")


def _way_out(landing: Landing, error: Exception) -> Ending | None:
    """How a landing that cannot be made ends. None if it has to wait."""
    if landing.cancelling:
        return _CANCELLED
    said = str(error).partition("remote:")[2].partition("[remote rejected]")[0]
    subject = landing.message.partition("\n")[0]
    is_declined = isinstance(error, RemoteError) and error.declined
    if not (is_declined and (_ABOUT_A_MESSAGE.search(said) or subject in said)):
        return None
    why = (
        f"nothing landed, as the repository refuses the commit message {subject!r}: {said.strip()}"
        "\nCommit the work again, with a message that it accepts."
    )
    return Ending(Outcome.FAILED, error=why)


def _read_fence(mirror: Mirror, landing: Landing, commit: str, head: str | None) -> Ending:
    mirror.fetch(commit)
    parents, _, message = mirror.git("log", "-1", "--format=%P%n%B", commit).partition("\n")
    if not parents:
        return ENDING.validate_json(message[message.index("{") :])
    below = tuple(tip for tip in landing.landed if mirror.contains(commit, tip))
    patch = patch_of(mirror, commit)
    return Ending(Outcome.SUCCEEDED, commit, patch, contains=below, is_head=commit == head)


def _branch_of(landing: Landing) -> str:
    assert landing.source.branch is not None
    return refs.branch(landing.source.branch)

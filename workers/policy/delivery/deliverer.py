"""The job on a delivery: look, ask what to do, do it, and look again, until it has to wait."""

from functools import partial

from coordinator.engine.core import jobs
from coordinator.engine.core.backend import Backend
from coordinator.features.delivery import job as delivery
from coordinator.features.delivery.state.messages import (
    Build,
    Examine,
    Look,
    Merge,
    Order,
    Publish,
    Update,
    Waits,
)
from wavelease.api.delivery import Method
from wavelease.git.git import GitError
from workers.git.mirror import Mirror, RemoteError
from workers.git.mirrors import Mirrors
from workers.policy.delivery import batches, handing_over, moves
from workers.policy.delivery.examining import examine
from workers.policy.delivery.looking import Undeliverable, look_at
from workers.policy.delivery.pictures import with_pictures
from workers.policy.forges import Forges
from workers.policy.forges.forge import Forge
from workers.policy.forges.rest import ForgeError
from workers.policy.results import Later

# A branch that keeps moving must not keep a thread for ever.
_MOST_LOOKS = 10


class Deliverer:
    def __init__(self, backend: Backend, mirrors: Mirrors, forges: Forges) -> None:
        self._backend = backend
        self._mirrors = mirrors
        self._forges = forges

    def deliver(self, job: jobs.Taken) -> str:
        for _ in range(_MOST_LOOKS):
            if waits := self._try(job):
                return waits.reason or "there is nothing to do now"
        raise Later("its branch or its pull request keeps changing")

    def clear_batch(self, job: jobs.Taken) -> str:
        """What the repository does not let go of stays, as nothing hangs on it."""
        try:
            if left := delivery.leftovers(self._backend, job):
                with self._mirrors.borrow(job.tenant, left.location) as mirror:
                    batches.clear_away(
                        mirror, self._forges.find(left.location), left, job.tries < 5
                    )
        except (ForgeError, RemoteError) as error:
            if not error.refused:
                raise Later(str(error)) from None
        jobs.finish(self._backend, job)
        return "the batch is cleared away"

    def _try(self, job: jobs.Taken) -> Waits | None:
        begun = delivery.begin(self._backend, job)
        if isinstance(begun, Waits):
            return begun
        try:
            return self._take_a_step(job, *begun)
        except ForgeError as error:
            waits = Waits(str(error), for_a_person=error.refused, seconds=error.retry_after)
        except GitError as error:
            waits = Waits(str(error), for_a_person=isinstance(error, RemoteError) and error.refused)
        except Undeliverable as error:
            waits = Waits(str(error), for_a_person=True)
        return delivery.put_off(self._backend, job, waits)

    def _take_a_step(self, job: jobs.Taken, look: Look, claimed: Order | None) -> Waits | None:
        forge = self._forges.find(look.location) if look.wants_pull else None
        with self._mirrors.borrow(job.tenant, look.location) as mirror:
            order = claimed or delivery.decide(
                self._backend, job, look, look_at(mirror, forge, look)
            )
            if order is None or isinstance(order, Waits):
                return order
            return self._carry_out(job, mirror, forge, look, order)

    def _carry_out(
        self, job: jobs.Taken, mirror: Mirror, forge: Forge | None, look: Look, order: Order
    ) -> Waits | None:
        backend = self._backend
        match order:
            case Examine():
                return delivery.examined(backend, job, examine(mirror, forge, look.target, order))
            case Publish():
                assert forge is not None
                content_of = partial(backend.storage.get, job.tenant)
                said = with_pictures(order, mirror, forge, job.subject, content_of)
                delivery.published(
                    backend, job, order, forge.publish(look.branch, look.pull_number, said)
                )
            case Build():
                delivery.built(backend, job, order, batches.build(mirror, forge, order))
            case Update():
                return delivery.record(backend, job, order, moves.update(mirror, look, order))
            case Merge(method=Method.QUEUE):
                return delivery.record(backend, job, order, handing_over.merge(forge, look, order))
            case Merge():
                return delivery.record(backend, job, order, moves.merge(mirror, forge, order))
        return None

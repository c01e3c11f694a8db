"""The job on a delivery: look, ask what to do, do it, and look again, until it has to wait."""

from coordinator.engine.core import jobs
from coordinator.engine.core.backend import Backend
from coordinator.features.delivery import job as delivery
from coordinator.features.delivery.state.messages import Look, Merge, Order, Publish, Waits
from wavelease.git.git import GitError
from workers.git.mirror import Mirror, RemoteError
from workers.git.mirrors import Mirrors
from workers.policy.delivery import moves
from workers.policy.delivery.forges import Forges
from workers.policy.delivery.forges.forge import Forge
from workers.policy.delivery.forges.rest import ForgeError
from workers.policy.delivery.looking import Undeliverable, look_at
from workers.policy.results import Later

# A branch that keeps moving must not keep a thread for ever.
_MOST_LOOKS = 10


class Deliverer:
    def __init__(self, backend: Backend, mirrors: Mirrors) -> None:
        self._backend = backend
        self._mirrors = mirrors
        self._forges = Forges(backend.settings.forges)

    def deliver(self, job: jobs.Taken) -> str:
        for _ in range(_MOST_LOOKS):
            if waits := self._try(job):
                return waits.reason or "there is nothing to do now"
        raise Later("its branch or its pull request keeps changing")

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
            self._carry_out(job, mirror, forge, look, order)
        return None

    def _carry_out(
        self, job: jobs.Taken, mirror: Mirror, forge: Forge | None, look: Look, order: Order
    ) -> None:
        if isinstance(order, Publish):
            assert forge is not None
            pull = forge.publish(look.branch, look.pull_number, order)
            delivery.published(self._backend, job, order, pull)
        elif isinstance(order, Merge):
            delivery.record(self._backend, job, order, moves.merge(mirror, forge, look, order))
        else:
            delivery.record(self._backend, job, order, moves.update(mirror, look, order))

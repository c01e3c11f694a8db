"""Lists the features, and builds the backend that a coordinator or a policy worker works with."""

from coordinator.engine.core.backend import Backend
from coordinator.engine.core.hooks import Feature
from coordinator.features.assignments.threads import Assignments
from coordinator.features.consults.feature import Consults
from coordinator.features.delivery.feature import Delivery
from coordinator.features.extraction.feature import Extractions
from coordinator.features.fan_out import FanOut
from coordinator.features.fixes.feature import Fixes
from coordinator.features.hosted.feature import Hosted
from coordinator.features.initiatives.feature import Initiatives
from coordinator.features.knowledge.feature import Knowledge
from coordinator.features.notifications.feature import Notifications
from coordinator.features.policy.asking import Questions
from coordinator.features.policy.attempt_cap import AttemptCaps
from coordinator.features.policy.budgets import Budgets
from coordinator.features.policy.remote import Remotes
from coordinator.features.policy.task_approval import TaskApprovals
from coordinator.features.predecessors import Predecessors
from coordinator.features.retention import Retention
from coordinator.features.runs.branch import Branches
from coordinator.features.specialists import Specialists
from coordinator.features.talking.feature import Talking
from coordinator.features.triggers.feature import Triggers
from wavelease.settings import Settings

# Hooks are called in this order.
FEATURES: list[type[Feature]] = [
    FanOut,  # First, as the others see the tasks that a plan stands for.
    Predecessors,
    Questions,
    Remotes,
    Initiatives,
    Consults,
    Hosted,
    Delivery,  # After Initiatives, whose product names the reviews that it needs.
    Fixes,  # After Hosted and Delivery, which judge some checks themselves.
    Talking,
    Specialists,
    Assignments,  # After Fixes, which says what work a checker is shown.
    Branches,  # After Delivery, which looks at the branch for itself.
    Knowledge,
    Extractions,
    Notifications,  # After Delivery, which has a say in whether a run is settled.
    Retention,
    Triggers,
    TaskApprovals,  # These three ask about what the others' `review` leaves blocked.
    AttemptCaps,
    Budgets,
]


def create_backend(settings: Settings) -> Backend:
    return Backend(settings, FEATURES)

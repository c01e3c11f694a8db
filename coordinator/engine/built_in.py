"""The engine's own kinds of decision. They are registered as any feature's are."""

from coordinator.engine.core.hooks import Feature
from coordinator.engine.decisions import attempt_cap, budget, questions, remote, task_approval


class BuiltIn(Feature):
    kinds = (
        questions.QUESTION,
        questions.APPROVAL,
        task_approval.KIND,
        budget.KIND,
        attempt_cap.KIND,
        remote.KIND,
    )

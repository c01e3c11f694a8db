"""The classes of decision: their options, who may answer, and how urgent they are."""

from datetime import timedelta

from wavelease.decisions import ClassRules, DecisionClass, Option, Severity
from wavelease.errors import Code, WaveleaseError
from wavelease.settings import Settings
from wavelease.text import listed

# Raised by the policy worker alone. They cannot be withdrawn, and `resume` does not lift them.
POLICY_CLASSES = (
    DecisionClass.RUN_BUDGET,
    DecisionClass.ATTEMPT_CAP,
    DecisionClass.EXTENSION_CAP,
    DecisionClass.BRANCH,
    DecisionClass.RESTORED,
)
APPROVAL_LASTS = timedelta(hours=24)


def _options(**labels: str) -> list[Option]:
    return [Option(key=key, label=label) for key, label in labels.items()]


_STOP = "Cancel the run"
_BUILT_IN: dict[str, ClassRules] = {
    DecisionClass.RUN_BUDGET: ClassRules(
        severity=Severity.HIGH, options=_options(extend="Add to the budget", stop=_STOP)
    ),
    DecisionClass.ATTEMPT_CAP: ClassRules(
        options=_options(
            allow_one="Allow one more attempt",
            skip_item="Skip the task, and the work that builds on it",
            stop=_STOP,
        )
    ),
    DecisionClass.EXTENSION_CAP: ClassRules(
        options=_options(
            force="Force one more fix cycle", accept="Accept the work as it is", stop=_STOP
        )
    ),
    DecisionClass.BRANCH: ClassRules(
        severity=Severity.HIGH,
        options=_options(
            land_again="Land the work again", accept="Accept the branch as it is", stop=_STOP
        ),
    ),
    DecisionClass.RESTORED: ClassRules(
        severity=Severity.HIGH, options=_options(go_on="Go on with the run", stop=_STOP)
    ),
    DecisionClass.QUESTION: ClassRules(answerers=["service", "director", "human"]),
    DecisionClass.DEVIATION: ClassRules(due_in="4h"),
    DecisionClass.APPROVAL: ClassRules(
        answerers=["human"], due_in="24h", options=_options(approve="Approve", reject="Reject")
    ),
}


def rules_of(kind: str, settings: Settings) -> ClassRules:
    known = _BUILT_IN | settings.decision_classes
    if kind not in known:
        names = listed(name for name in known if name not in POLICY_CLASSES)
        raise WaveleaseError(
            Code.INVALID_REQUEST, f"There is no class {kind!r}; there are {names}."
        )
    return known[kind]


def is_question(kind: str) -> bool:
    """Whether the answer is only passed on to the task, as for every custom class."""
    return kind not in (*POLICY_CLASSES, DecisionClass.APPROVAL)

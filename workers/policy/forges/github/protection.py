"""Reads what a branch requires, from its rulesets, its older protection and its repository."""

from functools import partial
from urllib.parse import quote

from pydantic import BaseModel

from coordinator.features.delivery.state.branch_rules import BranchRules
from wavelease.api.delivery import Method
from workers.policy.forges.github.graph import Graph, Protection
from workers.policy.forges.rest import Rest

_OURS = (Method.MERGE, Method.SQUASH)
# A fast-forward goes around none of these: they are checked here first, or are no matter.
_MET_BY_A_PUSH = {
    *("creation", "deletion", "non_fast_forward", "required_linear_history"),
    *("required_signatures", "required_status_checks"),
}
_NOT_WORTH_SAYING = {*_MET_BY_A_PUSH, "merge_queue", "update"} - {"required_linear_history"}


class _Context(BaseModel):
    context: str


class _Parameters(BaseModel):
    allowed_merge_methods: list[str] | None = None
    merge_method: str | None = None
    required_status_checks: list[_Context] = []
    required_approving_review_count: int = 0
    require_code_owner_review: bool = False
    require_last_push_approval: bool = False
    required_reviewers: list[object] = []


class _Rule(BaseModel):
    type: str
    parameters: _Parameters = _Parameters()


class _Switch(BaseModel):
    enabled: bool = False


class _Checks(BaseModel):
    contexts: list[str] = []


class _Reviews(BaseModel):
    required_approving_review_count: int = 0
    require_code_owner_reviews: bool = False
    require_last_push_approval: bool = False


class _Protection(_Switch):
    required_status_checks: _Checks = _Checks()
    required_pull_request_reviews: _Reviews | None = None
    restrictions: object = None
    required_linear_history: _Switch = _Switch()
    required_signatures: _Switch = _Switch()
    required_conversation_resolution: _Switch = _Switch()
    lock_branch: _Switch = _Switch()


class _Branch(BaseModel):
    protection: _Protection = _Protection()


class _Repository(BaseModel):
    archived: bool
    allow_merge_commit: bool = True
    allow_squash_merge: bool = True


def rules_of(rest: Rest, graph: Graph, home: str, target: str) -> BranchRules:
    ours, name = rest.call("GET", home, _Repository), quote(target, safe="")
    # A private repository on the free plan has no rules, and refuses to be asked.
    pages = rest.pages(f"{home}/rules/branches/{name}", list[_Rule], per_page=100)
    rules = rest.if_allowed((home, "rules"), lambda: [one for page in pages for one in page]) or []
    if (older := rest.call("GET", f"{home}/branches/{name}", _Branch).protection).enabled:
        path = f"{home}/branches/{name}/protection"
        whole = rest.if_allowed(path, partial(rest.call, "GET", path, _Protection))
        ours_alone = rest.remember((home, target), partial(graph.protection, target))
        rules += _as_rules(older, whole) + _as_they_bind(ours_alone)
    types, given = {rule.type for rule in rules}, [rule.parameters for rule in rules]
    allowed = {
        Method.MERGE: ours.allow_merge_commit and "required_linear_history" not in types,
        Method.SQUASH: ours.allow_squash_merge,
    }
    return BranchRules(
        methods=tuple(one for one in _OURS if allowed[one] and all(_allows(p, one) for p in given)),
        checks=tuple({check.context: None for p in given for check in p.required_status_checks}),
        fast_forwards=types <= _MET_BY_A_PUSH,
        reviews=any(map(_wants_reviews, given)),
        signatures="required_signatures" in types,
        has_queue="merge_queue" in types,
        is_closed=ours.archived or "update" in types,
        others=tuple(
            one.removeprefix("required_").replace("_", " ")
            for one in sorted(types - _NOT_WORTH_SAYING)
        ),
    )


def _as_rules(shown: _Protection, whole: _Protection | None) -> list[_Rule]:
    """Only an administrator sees it whole. For others, GitHub judges each pull request."""
    checks = [_Context(context=name) for name in shown.required_status_checks.contexts]
    rules = [
        _Rule(type="required_status_checks", parameters=_Parameters(required_status_checks=checks))
    ]
    if whole is None:
        return [*rules, _Rule(type="branch_protection")]
    if reviews := whole.required_pull_request_reviews:
        count = int(any(reviews.model_dump().values()))
        rules.append(
            _Rule(
                type="pull_request", parameters=_Parameters(required_approving_review_count=count)
            )
        )
    switches = {
        "required_linear_history": whole.required_linear_history.enabled,
        "required_signatures": whole.required_signatures.enabled,
        "resolved_conversations": whole.required_conversation_resolution.enabled,
        "the_right_to_push": whole.restrictions is not None,
        "update": whole.lock_branch.enabled,
    }
    return rules + [_Rule(type=name) for name, is_on in switches.items() if is_on]


def _as_they_bind(seen: Protection) -> list[_Rule]:
    found = {
        "merge_queue": seen.queue_method and _Parameters(merge_method=seen.queue_method),
        "required_linear_history": seen.linear and _Parameters(),
        "required_signatures": seen.signatures and _Parameters(),
        "pull_request": seen.reviews and _Parameters(required_approving_review_count=1),
    }
    return [_Rule(type=name, parameters=given) for name, given in found.items() if given]


def _allows(given: _Parameters, method: str) -> bool:
    is_listed = given.allowed_merge_methods is None or method in given.allowed_merge_methods
    return is_listed and (given.merge_method or method).lower() == method


def _wants_reviews(given: _Parameters) -> bool:
    of_others = given.require_code_owner_review or given.require_last_push_approval
    return bool(given.required_approving_review_count or given.required_reviewers or of_others)

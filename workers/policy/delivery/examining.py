"""Finds out, before anything is spent, whether a repository allows a delivery."""

from coordinator.features.delivery.state.branch_rules import BranchRules
from coordinator.features.delivery.state.messages import Examine, Standing
from workers.git import signing
from workers.git.mirror import Mirror, RemoteError
from workers.policy.delivery.looking import Undeliverable, target_of
from workers.policy.forges.forge import Forge
from workers.policy.forges.rest import ForgeError


def examine(mirror: Mirror, forge: Forge | None, named: str, order: Examine) -> Standing:
    """Raises for trouble that may pass."""
    merges, problems, words = order.deliver == "merge", list[str](), ""
    if forge is None and not merges:
        problems.append(
            f"the policy worker has no forge for {mirror.location}; set WAVELEASE_FORGES"
        )
    try:
        target = target_of(mirror, named)
        rules = forge.rules(target) if forge else BranchRules()
        words = (
            rules.in_words(target, merges, order.method)
            if forge
            else f"{target} is on no known forge"
        )
        problems += forge.lacks(target, merges) if forge else []
        problems += rules.problems(target, merges, order.method, bool(signing.flags(mirror.git)))
        mirror.require_right_to_push()
    except RemoteError as error:
        if not error.for_good:
            raise
        problems.append(f"git's login cannot push: {error}")
    except (ForgeError, Undeliverable) as error:
        if isinstance(error, ForgeError) and not error.refused:
            raise
        problems.append(str(error))
    return Standing(words, problems)

"""What a forge requires of a merge into a branch, and what that leaves a delivery."""

from dataclasses import dataclass
from fnmatch import fnmatchcase

from wavelease.api.delivery import Method
from wavelease.base.text import listed


@dataclass(frozen=True)
class BranchRules:
    """By default none, as on a plain git remote."""

    methods: tuple[str, ...] = (Method.MERGE, Method.SQUASH)
    """Those of a plan's `merge_method` that are allowed."""
    checks: tuple[str, ...] = ()
    fast_forwards: bool = True
    """The branch may be moved straight to a commit, with no privilege."""
    reviews: bool = False
    signatures: bool = False
    has_queue: bool = False
    is_closed: bool = False
    """This login cannot merge, or only by going around the rules."""
    others: tuple[str, ...] = ()
    """In words. The forge says of each pull request whether it meets them."""

    def requires(self, check: str) -> bool:
        return any(check == one or fnmatchcase(check, one) for one in self.checks)

    def method(self, wanted: str | None) -> Method:
        if self.has_queue:
            return Method.QUEUE
        if (wanted or next(iter(self.methods), None)) == Method.SQUASH:
            return Method.SQUASH
        return Method.FAST_FORWARD if self.fast_forwards else Method.MERGE

    def allow_a_batch(self, wanted: str | None) -> bool:
        """Nobody reviews a batch's pull request, and a forge would squash it into one commit."""
        is_possible = self.fast_forwards or self.method(wanted) == Method.MERGE
        return is_possible and not (self.reviews or self.has_queue)

    def problems(self, target: str, merges: bool, wanted: str | None, signs: bool) -> list[str]:
        found = []
        if self.signatures and not signs:
            found.append(f"{target} takes only signed commits; set WAVELEASE_SIGNING_KEY")
        if merges and self.is_closed:
            found.append(f"the rules of {target} do not let this login merge; use `deliver: pr`")
        if merges and not (self.methods or self.has_queue):
            found.append(f"{target} allows neither merge nor squash; use `deliver: pr`")
        elif merges and wanted and wanted not in self.methods:
            found.append(f"{target} does not allow `merge_method: {wanted}`; leave that out")
        return found

    def in_words(self, target: str, merges: bool, wanted: str | None) -> str:
        needs = [f"the checks {listed(self.checks)}"] * bool(self.checks)
        needs += ["reviews"] * self.reviews + ["signed commits"] * self.signatures
        how = "GitHub's merge queue" if self.has_queue else self.method(wanted)
        words = f"{target} requires {'; '.join([*needs, *self.others]) or 'nothing'}"
        return f"{words}. Wavelease merges by {how}" if merges else words

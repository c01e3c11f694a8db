"""Which changed files an attempt may land."""

from dataclasses import dataclass

from wavelease.base import paths
from wavelease.base.text import listed


@dataclass(frozen=True)
class WriteScope:
    leased: list[str]
    shared: list[str]
    protected: list[str]

    def violation(self, changed: list[str]) -> str | None:
        # A file or link that takes the place of a folder above a protected path changes it too.
        above = {folder for path in self.protected for folder in paths.lineage(path)}
        touched = paths.covered(changed, self.protected) or [p for p in changed if p in above]
        if touched:
            return f"nothing landed: it changed what the plan protects: {listed(touched, 50)}"
        if outside := paths.uncovered(changed, self.leased + self.shared):
            return (
                f"nothing landed: it wrote outside its lease: {listed(outside, 50)}. "
                f"The lease covers {listed(self.leased) or 'nothing'}; add to `writes` if need be"
            )
        return None

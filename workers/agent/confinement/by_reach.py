"""The default level: what its two enforcers have in common."""

from pathlib import Path

from workers.agent.confinement.enforcer import Enforcer, Needs, Workspace
from workers.agent.confinement.reach import Reach, reach_of


class ByReach(Enforcer):
    def reach(self, workspace: Workspace, needs: Needs) -> Reach:
        return reach_of(self.settings, self.variables, workspace, needs)

    def closed(self, path: Path, workspace: Workspace) -> str | None:
        own = (workspace.folder, workspace.files, *workspace.history)
        if any(path.is_relative_to(folder.resolve()) for folder in own):
            return None
        return self.reach(workspace, Needs()).hides(path)

    def writes(self, path: Path, workspace: Workspace) -> bool:
        reach, own = self.reach(workspace, Needs()), (workspace.folder, workspace.files)
        existing = next(place for place in (path, *path.parents) if place.exists())
        in_own = any(path.is_relative_to(folder.resolve()) for folder in own)
        return in_own or reach.takes_files(existing)

"""Finds the screenshots and recordings that a run's tasks have kept, for its pull request."""

from sqlalchemy.orm import Session

from coordinator.features.telemetry.files import records
from coordinator.store.tables import Attempt, File, Purpose, Run, Task
from wavelease.api.report import Outcome
from wavelease.base.levels import Level

_MOST = 12
_LARGEST_SHOWN = 5_000_000
_RECORDINGS = (".webm", ".mp4", ".mov", ".mkv", ".cast", "trace.zip")


def of_run(session: Session, run: Run) -> tuple[list[File], list[File]]:
    """Pictures and recordings: the latest of each name, from attempts that succeeded."""
    of_the_work = Attempt.task.has(
        Task.purpose.is_(None) | Task.purpose.in_((Purpose.REVIEW, Purpose.REPAIR))
    )
    counts = File.attempt.has((Attempt.outcome == Outcome.SUCCEEDED) & of_the_work)
    found = session.scalars(records.stored().where(File.run_key == run.key, counts))
    latest = {file.name: file for file in found}.values()
    pictures = [file for file in latest if file.thumbnail]
    return pictures[:_MOST], [file for file in latest if _is_a_recording(file)][:_MOST]


def may_be_shown(run: Run, picture: File) -> bool:
    """To all who can read the repository. A secret in a picture cannot be masked."""
    is_open = run.level == Level.UNCLASSIFIED and not run.options.secrets
    return is_open and picture.size <= _LARGEST_SHOWN


def _is_a_recording(file: File) -> bool:
    is_one = file.artifact_type in ("recording", "video") or file.name.lower().endswith(_RECORDINGS)
    return is_one and not file.thumbnail

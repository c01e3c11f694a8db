"""Pauses a run whose command has gone, so that the next command's workers do not spend on it."""

from collections.abc import Collection

from pydantic import BaseModel

from wavelease.api.operations import runs
from wavelease.client.transport import Transport
from wavelease.errors import WaveleaseError
from wavelease.local.home import Need, Part, file_name, write_private
from wavelease.local.stack import LocalStack


class _Followed(BaseModel):
    """On disk, as a command that is killed cannot pause its run."""

    run_id: str
    holder: str


def follow(stack: LocalStack, run_id: str) -> None:
    note = _Followed(run_id=run_id, holder=stack.holder)
    write_private(stack.home.followed / f"{file_name(run_id)}.json", note.model_dump_json())


def leave(stack: LocalStack, run_ids: Collection[str]) -> None:
    """While another command keeps the workers running, its runs go on."""
    if stack.others().stays:
        for run_id in run_ids:
            (stack.home.followed / f"{file_name(run_id)}.json").unlink(missing_ok=True)
    else:
        pause_abandoned(stack)


def pause_abandoned(stack: LocalStack, but: Collection[str] = (), port: int = 0) -> None:
    files = list(stack.home.followed.glob("*.json"))
    if not files or Part.WORKER in stack.others().parts:
        return
    url = stack.require(Need(parts={Part.COORDINATOR}, port=port)).url
    api, others = Transport(url, stack.home.token.read_text()), stack.home.live_needs().keys()
    try:
        for file in files:
            try:
                note = _Followed.model_validate_json(file.read_bytes())
                if note.holder in others - {stack.holder} or note.run_id in but:
                    continue
                if not api.send(runs.summary(note.run_id)).settled:
                    api.send(runs.pause(note.run_id, interrupted=True))
            except FileNotFoundError:
                continue
            except WaveleaseError as error:  # It may just have ended, or have been removed.
                if error.transient:
                    raise
            file.unlink(missing_ok=True)
    finally:
        api.close()

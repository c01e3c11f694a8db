"""A disk that the drill can fill: a memory file system, which one worker alone sees."""

import shutil
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path

from wavelease.local.parts import end_with_parent

_MEGABYTES = 128
_OWN_MOUNTS = ["unshare", "--user", "--map-root-user", "--mount"]


@cache
def is_possible() -> bool:
    """It needs Linux's user namespaces, which some systems forbid."""
    probe = [*_OWN_MOUNTS, "mount", "-t", "tmpfs", "probe", "/tmp"]
    has_programs = shutil.which("unshare") and shutil.which("nsenter")
    return bool(has_programs) and subprocess.run(probe, capture_output=True).returncode == 0


class SmallDisk:
    """A process of its own holds the mount, so that it outlives the worker's crashes."""

    def __init__(self, folder: Path) -> None:
        script = f'mount -t tmpfs -o size={_MEGABYTES}m small "$0" && echo && exec sleep infinity'
        self._holder = holder = subprocess.Popen(
            [*_OWN_MOUNTS, "sh", "-c", script, folder],
            stdout=subprocess.PIPE,
            preexec_fn=partial(end_with_parent, signal.SIGKILL),
        )
        assert holder.stdout is not None
        with holder.stdout:
            holder.stdout.readline()
        self._folder, self._inside = folder, Path(f"/proc/{holder.pid}/root{folder}")
        self.enter = ["nsenter", f"--target={holder.pid}", "-U", "-m", "--preserve-credentials"]

    @contextmanager
    def full(self) -> Iterator[None]:
        with suppress(OSError), (ballast := self._inside / "ballast").open("wb", 0) as file:
            for _ in range(2 * _MEGABYTES):
                file.write(bytes(2**20))
        try:
            yield
        finally:
            ballast.unlink(missing_ok=True)

    def show_mirrors(self) -> None:
        """Copies them to where the checker reads every other worker's."""
        for mirrors in self._inside.glob("workers/*/mirrors"):
            shutil.copytree(mirrors, self._folder / mirrors.relative_to(self._inside))

    def close(self) -> None:
        self._holder.kill()
        self._holder.wait()

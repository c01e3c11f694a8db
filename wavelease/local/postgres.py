"""A throwaway PostgreSQL server on a unix socket, fetched from conda-forge if need be."""

import os
import subprocess
from pathlib import Path
from typing import Any

from wavelease.errors import Code, WaveleaseError
from wavelease.local import programs

# PostgreSQL refuses to run as root, and the user that it then runs as cannot see into root's home.
_NOBODY = 65534
_IN_SIGHT_OF_NOBODY = Path("/var/tmp/wavelease")


def fetch(cache: Path) -> Path:
    """The folder of its programs."""
    parent = _roots_own(_IN_SIGHT_OF_NOBODY) if os.geteuid() == 0 else cache
    return programs.fetch("postgresql>=15", parent / "postgresql")


class Postgres:
    def __init__(self, folder: Path, cache: Path, durable: bool = False) -> None:
        """Makes its files in `folder`, which must be empty and have a short path."""
        found = fetch(cache)
        self._folder = folder
        self.as_its_user: dict[str, Any] = {"cwd": folder}
        """Arguments for `subprocess`."""
        if os.geteuid() == 0:
            os.chown(folder, _NOBODY, _NOBODY)
            self.as_its_user |= {"user": _NOBODY, "group": _NOBODY, "extra_groups": []}
        data = str(folder / "data")
        init = [
            "--no-sync",
            "--auth=trust",
            "--username=wavelease",
            "--encoding=UTF8",
            "--no-locale",
        ]
        subprocess.run(
            [found / "initdb", *init, data],
            check=True,
            stdout=subprocess.DEVNULL,
            **self.as_its_user,
        )
        options = ["-k", str(folder), "-h", "", "-c", "max_connections=200"]
        options += [] if durable else ["-F"]  # It survives its own crash, but not the machine's.
        self.command = [str(found / "postgres"), "-D", data, *options]

    def url(self, database: str = "postgres") -> str:
        return f"postgresql://wavelease@/{database}?host={self._folder}"

    def answers(self) -> bool:
        import psycopg

        try:
            psycopg.connect(self.url(), connect_timeout=2).close()
        except psycopg.OperationalError:
            return False
        return True


def _roots_own(folder: Path) -> Path:
    """Anyone could have made it first, and put programs there."""
    folder.mkdir(mode=0o755, exist_ok=True)
    found = folder.lstat()
    if found.st_uid != 0 or found.st_mode & 0o022:
        raise WaveleaseError(Code.UNAVAILABLE, f"Others can write to {folder}. Remove it.")
    return folder

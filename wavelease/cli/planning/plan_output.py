"""Where a plan goes that a command has made."""

import os
from pathlib import Path

from wavelease.cli.terminal import command, remark, save, write
from wavelease.errors import Code, WaveleaseError, invalid
from wavelease.git.git import Git


def require_free(output: Path | None) -> None:
    if output and output.is_dir():
        raise invalid(f"{output} is a folder. Name a file.")
    if output and output.is_file() and output.stat().st_size:
        raise WaveleaseError(Code.ALREADY_EXISTS, f"{output} exists. Remove it, or name another.")


def repo_for(output: Path | None, repo: str | Path = ".") -> str:
    """The repository that this folder is in, as the plan's file must name it."""
    top = Git(Path(repo)).maybe("rev-parse", "--show-toplevel") or repo
    return os.path.relpath(Path(top).resolve(), (output.parent if output else Path()).resolve())


def put_out(plan: str, output: Path | None) -> None:
    if output is None:
        return write(plan)
    try:
        require_free(output)
        save(output, plan.encode())
    except WaveleaseError:
        write(plan)  # It may have been paid for.
        raise
    return remark(
        f"Wrote {output}. Look it over, then:  {command('wavelease', 'check', str(output))}"
    )

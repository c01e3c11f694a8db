"""Has the repository's pre-commit and commit-msg hooks judge the commit that is to land."""

import shutil
from pathlib import Path

from wavelease.git.git import Git
from wavelease.git.repository import local_folder
from workers.folders import emptied

# The checkout holds the change as one commit. It is made again, with the first hooks that are
# found: those that `setup` has installed, those of a local repository, or those in .githooks.
# A hook that corrects files and then fails gets a second try, as it would from a person.
SCRIPT = """\
for hooks in "$(git rev-parse --git-path hooks)" "$WAVELEASE_HOOKS" .githooks ''; do
    [ -x "$hooks/pre-commit" ] || [ -x "$hooks/commit-msg" ] && break
done
[ -n "$hooks" ] || { hooks=/dev/null; echo 'No commit hooks were found.' >&2; }
commit() {
    git -c core.hooksPath="$hooks" commit --quiet --allow-empty --no-gpg-sign \\
        --cleanup=whitespace --file "$WAVELEASE_MESSAGE"
}
git reset --quiet --soft HEAD^ || exit
before=$(git diff | cksum)
commit || { [ "$(git diff | cksum)" != "$before" ] && git add --update && commit; }
"""
RESULT = "git log -1 --no-show-signature --format=%T%n%B"


def variables(location: str, files: Path, message: str) -> dict[str, str]:
    (file := files / "commit-message").write_bytes(message.encode())
    return {"WAVELEASE_MESSAGE": str(file), "WAVELEASE_HOOKS": _local_hooks(location, files)}


def _local_hooks(location: str, files: Path) -> str:
    """The attempt cannot read a local repository, so it gets a copy of the hooks there."""
    if (git_folder := local_folder(location)) is None:
        return "/dev/null"
    named = Git(git_folder).maybe("config", "--path", "core.hooksPath")
    if named and not Path(named).is_absolute():
        return named
    copy, theirs = emptied(files / "hooks"), Path(named or git_folder / "hooks")
    for hook in filter(Path.is_file, theirs.glob("*")):
        shutil.copy(hook, copy)
    return str(copy)

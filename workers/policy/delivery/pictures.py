"""Shows a run's screenshots in its pull request, from a ref that no clone fetches.

A forge cannot load them from the board, which wants a login.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from coordinator.features.delivery.state.messages import Picture, Publish
from wavelease.errors import WaveleaseError
from wavelease.git import refs
from workers.git.mirror import Mirror, RemoteError
from workers.policy.forges.forge import Forge


def with_pictures(
    said: Publish,
    mirror: Mirror,
    forge: Forge,
    run_key: str,
    content_of: Callable[[str], bytes | None],
) -> Publish:
    """One that cannot be read or pushed is only named."""
    blobs, commit = dict[Picture, str](), None
    with suppress(WaveleaseError):
        for picture in said.pictures:
            if content := content_of(picture.digest):
                blobs[picture] = mirror.git("hash-object", "-w", "--stdin", stdin=content)
    if entries := {f"100644 blob {blob}\t{_name(picture)}\n" for picture, blob in blobs.items()}:
        tree = mirror.git("mktree", stdin="".join(entries).encode())
        commit = mirror.commit_to_land(tree, [], "chore: keep a pull request's pictures")
        try:
            mirror.push({refs.evidence(run_key): commit})
        except RemoteError as error:
            if not error.refused:
                raise
            commit = None
    lines = (
        f"\n{one.caption}\n\n![{one.caption}]({forge.link_to_file(commit, _name(one))})"
        if commit and one in blobs
        else one.otherwise
        for one in said.pictures
    )
    return replace(said, body="\n".join([said.body, *lines]))


def _name(picture: Picture) -> str:
    return f"{picture.digest[:16]}.{picture.suffix}"

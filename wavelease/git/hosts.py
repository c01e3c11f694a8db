"""Where a repository is on a forge, and where that forge's API is."""

import re
from urllib.parse import urlsplit

# Without it, GitHub may answer in a later version, which has no `merge_commit_sha`.
GITHUB_HEADERS = {"accept": "application/vnd.github+json", "x-github-api-version": "2022-11-28"}

_PROJECT = re.compile(r"(?:^|/)([\w-][\w.-]*/(?!\.+$)[\w.-]+)$", re.ASCII)


def project_at(forge_url: str, location: str) -> str | None:
    """`owner/name`, if the repository is on this forge."""
    url = urlsplit(location if "://" in location else f"ssh://{location.replace(':', '/', 1)}")
    project, home = _PROJECT.search(url.path.rstrip("/").removesuffix(".git")), urlsplit(forge_url)
    by_web = url.scheme in ("http", "https") and url.port == home.port
    is_there = url.hostname == home.hostname and (by_web or url.scheme == "ssh")
    return project[1] if project and is_there else None


def github_api(forge_url: str) -> str:
    is_public = urlsplit(forge_url).hostname == "github.com"
    return "https://api.github.com" if is_public else f"{forge_url}/api/v3"

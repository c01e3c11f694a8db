"""Where a user's logins, package caches and harmless sockets usually are."""

import os
import pwd
import re
import shlex
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from platformdirs import user_data_path

from wavelease.settings import Settings
from workers.folders import read_if_plain

Variables = Mapping[str, str]

_LOGINS = (
    *(".ssh", ".gnupg", ".netrc", ".git-credentials", ".pgpass", ".my.cnf", ".pypirc"),
    *(".aws", ".azure", ".kube", ".oci", ".boto", ".s3cfg", ".docker/config.json", ".fly"),
    *(".vault-token", ".terraformrc", ".terraform.d/credentials.tfrc.json", ".gem/credentials"),
    *(".pulumi/credentials.json", ".cargo/credentials", ".cargo/credentials.toml"),
    *(".claude", ".claude.json", ".claude.json.backup", ".codex", ".gemini", ".cursor/mcp.json"),
    *(".local/share/opencode", ".local/share/keyrings", ".password-store", "Library/Keychains"),
    *(".mozilla", "Library/Cookies", "Library/Application Support/Google/Chrome"),
    *(".bash_history", ".zsh_history", ".local/share/fish/fish_history"),
)
_LOGINS_IN_CONFIG = (
    *("git/credentials", "gh", "hub", "glab-cli", "tea", "github-copilot", "containers/auth.json"),
    *("gcloud", "doctl", "rclone", "op", "sops", "google-chrome", "chromium"),
)
CLI_HOMES = ("CLAUDE_CONFIG_DIR", "CODEX_HOME")
_LOGIN_VARIABLES = (
    *(*CLI_HOMES, "GH_CONFIG_DIR", "GNUPGHOME", "NETRC", "KUBECONFIG"),
    *("AWS_SHARED_CREDENTIALS_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE", "AZURE_CONFIG_DIR"),
    *("GOOGLE_APPLICATION_CREDENTIALS", "CLOUDSDK_CONFIG", "PGPASSFILE", "XDG_RUNTIME_DIR"),
)
_MOUNTED_SECRETS = ("/run/secrets", "/var/run/secrets")
_LOGIN_IN_GIT_CONFIG = re.compile(
    rb"""(?i)https?://[^/\s@]+@|extraheader|(token|pass\w*)\s*=(?![\s\\"']*\$)"""
)

# Each tool's caches, and not its whole folder: that has programs and settings which the user runs.
_CACHES = {
    "sh": (".cache",),
    "npm": (".npm",),
    "pnpm": (".local/share/pnpm/store", ".local/state/pnpm"),
    "yarn": (".yarn/berry",),
    "bun": (".bun/install/cache",),
    "uv": (".local/share/uv/python",),
    "cargo": (".cargo/registry", ".cargo/git"),
    "go": ("go/pkg", ".config/go/telemetry"),
    "java": (".m2/repository", ".m2/wrapper", ".gradle", ".ivy2"),
    "dotnet": (".nuget/packages", ".local/share/NuGet"),
    "ccache": (".ccache",),
}
_OTHER_CACHES = (
    *(".cargo/.package-cache", ".cargo/.package-cache-mutate"),
    *("Library/Caches", "Library/pnpm/store", ".conda/pkgs", ".bundle/cache"),
)
_CACHE_VARIABLES = {
    **dict.fromkeys(("XDG_CACHE_HOME", "npm_config_cache", "NPM_CONFIG_CACHE"), ("",)),
    **dict.fromkeys(("PIP_CACHE_DIR", "UV_CACHE_DIR", "GOCACHE", "GOMODCACHE"), ("",)),
    "CARGO_HOME": ("registry", "git"),
    "GOPATH": ("pkg",),
}

_NAME_SERVICES = ("/run/nscd", "/run/systemd/resolve", "/run/systemd/userdb", "/var/lib/sss/pipes")
_BUILD_SERVICES = ("/run/systemd/journal", "/nix/var/nix/daemon-socket", "/run/mysqld")


def home_of(variables: Variables) -> Path:
    return Path(variables.get("HOME") or Path.home())


def wavelease_data(settings: Settings) -> Iterator[Path]:
    """A worker may have a home of its own, beside the one with its person's token."""
    yield from (settings.home, user_data_path("wavelease"))
    yield from filter(None, [settings.signing_key, *(f.private_key_file for f in settings.forges)])
    if settings.files and settings.files != "off" and "://" not in settings.files:
        yield Path(settings.files).expanduser()
    if settings.database.startswith("sqlite:///"):
        database = settings.database.removeprefix("sqlite:///")
        yield from (Path(database + suffix) for suffix in ("", "-wal", "-shm"))


def logins(variables: Variables) -> Iterator[Path]:
    homes = {home_of(variables)}
    with suppress(KeyError):  # Ssh goes by the account's home. A container's user may have none.
        homes.add(Path(pwd.getpwuid(os.getuid()).pw_dir))
    for home in homes:
        yield from (home / name for name in _LOGINS)
    for config in {*(home / ".config" for home in homes), _config_folder(variables)}:
        yield from (config / name for name in _LOGINS_IN_CONFIG)
    for name in _LOGIN_VARIABLES:
        yield from map(Path, filter(None, variables.get(name, "").split(os.pathsep)))
    yield from map(Path, _MOUNTED_SECRETS)
    yield from _ssh_keys(variables.get("GIT_SSH_COMMAND", ""))
    configs = [
        *git_configs(variables),
        *map(Path, filter(None, [variables.get("GIT_CONFIG_GLOBAL")])),
    ]
    yield from (one for one in configs if _LOGIN_IN_GIT_CONFIG.search(read_if_plain(one.resolve())))


def working_trees(git_folder: Path) -> Iterator[Path]:
    """The main one and the linked ones. To ask git would cost each attempt milliseconds."""
    if git_folder.name == ".git":
        yield git_folder.parent
    for pointer in git_folder.glob("worktrees/*/gitdir"):
        if (dot_git := pointer.parent / os.fsdecode(read_if_plain(pointer)).strip()).is_file():
            yield dot_git.parent


def disks() -> list[Path]:
    """Root could read any file on them."""
    return list(filter(Path.is_block_device, Path("/dev").iterdir())) if os.geteuid() == 0 else []


def registry_logins(variables: Variables) -> list[Path]:
    """These stay readable, as packages cannot be installed without them."""
    home, config = home_of(variables), _config_folder(variables)
    return [home / ".npmrc", home / ".yarnrc.yml", config / "pip/pip.conf", config / "uv/uv.toml"]


def git_configs(variables: Variables) -> list[Path]:
    return [_config_folder(variables) / "git" / "config", home_of(variables) / ".gitconfig"]


def caches(variables: Variables) -> list[Path]:
    """They are made for the tools that are installed, as an agent could not make them."""
    home, path = home_of(variables), variables.get("PATH")
    named = [
        Path(variables[name], part)
        for name, parts in _CACHE_VARIABLES.items()
        for part in parts
        if os.path.isabs(variables.get(name, ""))  # noqa: PTH117
    ]
    usual = {home / name: tool for tool, names in _CACHES.items() for name in names}
    for folder in (folder for folder in (*usual, *named) if not folder.exists()):
        if folder in named or shutil.which(usual[folder], path=path):
            with suppress(OSError):
                folder.mkdir(parents=True)
    return [*usual, *named, *(home / name for name in _OTHER_CACHES)]


def cli_folders(program: str, variables: Variables) -> list[Path]:
    """Where a command line tool of this name keeps its state. They are made if need be."""
    home = home_of(variables)
    folders = [home / f".{program}", _config_folder(variables) / program]
    folders += [home / ".local" / kind / program for kind in ("share", "state")]
    for folder in folders:
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
    return folders


def open_sockets(settings: Settings) -> list[Path]:
    """PostgreSQL trusts a local user, so it is closed if Wavelease's own database is reached so."""
    database = urlsplit(settings.database)
    by_socket = database.scheme != "sqlite" and unquote(database.hostname or "/").startswith("/")
    postgresql = () if by_socket else ("/run/postgresql",)
    return list(map(Path, (*_NAME_SERVICES, *_BUILD_SERVICES, *postgresql)))


def _config_folder(variables: Variables) -> Path:
    return Path(variables.get("XDG_CONFIG_HOME") or home_of(variables) / ".config")


def _ssh_keys(command: str) -> Iterator[Path]:
    with suppress(ValueError):
        for name in re.findall(
            r"(?:\0-i\0?|IdentityFile[= ])([^\0]+)", "\0".join(shlex.split(command))
        ):
            yield Path(name).expanduser()

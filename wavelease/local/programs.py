"""Finds the servers that the local stack runs, fetching them from conda-forge if need be."""

import asyncio
import shutil
import sys
from pathlib import Path

from wavelease.errors import Code, WaveleaseError
from wavelease.local.locks import locked

_VALKEY = "valkey-server>=8"


def python(module: str, *arguments: object) -> list[str]:
    """Without -P, a user's own `workers/` folder would shadow ours."""
    return [sys.executable, "-P", "-m", module, *map(str, arguments)]


def installed_redis(cache: Path) -> Path | None:
    if found := shutil.which("redis-server") or shutil.which("valkey-server"):
        return Path(found)
    prefix = cache / "valkey"
    return prefix / "bin" / "valkey-server" if _marker(prefix).exists() else None


def redis_server(cache: Path) -> Path:
    if found := installed_redis(cache):
        return found
    print("Fetching Valkey from conda-forge, once ...", file=sys.stderr)
    remedy = "Install redis-server or valkey-server, or set WAVELEASE_REDIS_URL."
    return fetch(_VALKEY, cache / "valkey", remedy) / "valkey-server"


def fetch(spec: str, prefix: Path, remedy: str = "") -> Path:
    """Install a package into `prefix`, unless it is there. Returns the folder of its programs."""
    prefix.parent.mkdir(parents=True, exist_ok=True)
    # In place, with a marker: packages record their prefix, so it cannot be renamed afterwards.
    with locked(prefix.with_suffix(".lock")):
        if not _marker(prefix).exists():
            shutil.rmtree(prefix, ignore_errors=True)
            try:
                asyncio.run(_install(spec, prefix))
            except Exception as error:
                message = f"Cannot fetch {spec} from conda-forge: {error}. {remedy}"
                raise WaveleaseError(Code.UNAVAILABLE, message.strip()) from error
            _marker(prefix).touch()
    return prefix / "bin"


async def _install(spec: str, prefix: Path) -> None:
    from rattler import Gateway, VirtualPackage, install, solve

    packages = prefix.parent / "packages"
    gateway = Gateway(cache_dir=packages / "index")
    records = await solve(
        ["conda-forge"], [spec], gateway, virtual_packages=VirtualPackage.detect()
    )
    await install(records, prefix, cache_dir=packages, show_progress=False)


def _marker(prefix: Path) -> Path:
    return prefix / "installed"

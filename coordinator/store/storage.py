"""Where content lies: a local folder, or S3-compatible storage. Each tenant's is apart."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from wavelease.base.text import headline
from wavelease.errors import Code, WaveleaseError, invalid
from wavelease.settings import Settings

if TYPE_CHECKING:
    from obstore.store import LocalStore, S3Store


class Storage:
    def __init__(self, settings: Settings) -> None:
        self._place = settings.files or str(settings.home / "files")

    def put(self, tenant: str, digest: str, content: bytes) -> None:
        with self._reachable():
            self._store.put(_key(tenant, digest), content, use_multipart=False)

    def get(self, tenant: str, digest: str) -> bytes | None:
        with self._reachable(), suppress(FileNotFoundError):
            return bytes(self._store.get(_key(tenant, digest)).bytes())
        return None

    def has(self, tenant: str, digest: str) -> bool:
        with self._reachable(), suppress(FileNotFoundError):
            return self._place != "off" and bool(self._store.head(_key(tenant, digest)))
        return False

    def delete(self, tenant: str, digest: str) -> None:
        with self._reachable(), suppress(FileNotFoundError):
            self._store.delete(_key(tenant, digest))

    @cached_property
    def _store(self) -> "LocalStore | S3Store":
        from obstore.store import LocalStore, S3Store

        if self._place == "off":
            message = "This coordinator keeps no files. Its operator can set WAVELEASE_FILES."
            raise invalid(message)
        if self._place.startswith("s3://"):
            # Whoever waits for it has a thread, and its default is to try for three minutes.
            patience = timedelta(seconds=5)
            return S3Store.from_url(
                self._place, retry_config={"max_retries": 3, "retry_timeout": patience}
            )
        folder = Path(self._place).expanduser()
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return LocalStore(folder)

    @contextmanager
    def _reachable(self) -> Iterator[None]:
        from obstore.exceptions import BaseError

        try:
            yield
        except (BaseError, OSError) as error:
            message = (
                f"The file storage, {self._place}, cannot be used: {headline(str(error), 300)}"
            )
            raise WaveleaseError(Code.UNAVAILABLE, message) from None


def _key(tenant: str, digest: str) -> str:
    return f"{tenant}/{digest[:2]}/{digest}"

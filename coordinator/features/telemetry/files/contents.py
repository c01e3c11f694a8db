"""Takes content in, says how a browser may be shown it, and removes what no file uses."""

import base64
import hashlib
import threading
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import exists, select

from coordinator.engine.core.backend import Backend
from coordinator.store.database import clock, upsert
from coordinator.store.tables import Blob, File
from wavelease.api.telemetry import MAX_FILE, TOO_LARGE
from wavelease.base import images
from wavelease.errors import Code, WaveleaseError, invalid

_THUMBNAIL = (480, 480)
# Far longer than it takes from storing content to recording its file.
_UNUSED_FOR = timedelta(hours=1)
# A small file can decode to 200 MB.
_decoding = threading.Lock()


@dataclass(frozen=True)
class Kept:
    digest: str
    size: int
    media_type: str
    thumbnail: str | None


def keep(backend: Backend, tenant: str, name: str, encoded: str, must_be_image: bool) -> Kept:
    content = _decoded(name, encoded)
    try:
        media_type, small = _as_image(content)
    except images.NotAnImage as error:
        if must_be_image:
            raise invalid(f"{name} {error}.") from None
        media_type, small = _as_something_else(content), None
    thumbnail = _store(backend, tenant, small) if small else None
    return Kept(_store(backend, tenant, content), len(content), media_type, thumbnail)


def remove_unused(backend: Backend, now: datetime) -> None:
    used = exists().where(File.tenant == Blob.tenant, File.digest == Blob.digest)
    used_small = exists().where(File.tenant == Blob.tenant, File.thumbnail == Blob.digest)
    unused = select(Blob).where(Blob.stored_at < now - _UNUSED_FOR, ~used, ~used_small)
    with backend.database.read() as session:
        found = session.execute(unused.with_only_columns(Blob.tenant, Blob.digest)).all()
    for tenant, digest in found:
        # Storage that is away must fail here: on SQLite, claims wait for the transaction below.
        is_there = backend.storage.has(tenant, digest)
        # The row's lock makes an upload of the same content wait, and then store it again.
        with backend.database.write() as session:
            still = unused.where(Blob.tenant == tenant, Blob.digest == digest).with_for_update()
            if blob := session.scalar(still):
                if is_there:
                    backend.storage.delete(tenant, digest)
                session.delete(blob)


def _decoded(name: str, encoded: str) -> bytes:
    """A data: URL will do."""
    encoded = encoded.partition(",")[2] if encoded.startswith("data:") else encoded
    try:
        content = base64.b64decode("".join(encoded.split()), validate=True)
    except ValueError:
        raise invalid(f"The content of {name} is not base64.") from None
    if len(content) > MAX_FILE:
        raise WaveleaseError(Code.TOO_LARGE, f"{name} {TOO_LARGE}.")
    return content


def _as_image(content: bytes) -> tuple[str, bytes]:
    with _decoding:
        image = images.read(content)
        small = image.convert("RGBA")
        small.thumbnail(_THUMBNAIL)
    kind = "jpeg" if image.format == "MPO" else str(image.format).lower()
    return f"image/{kind}", images.as_png(small)


def _as_something_else(content: bytes) -> str:
    """Whatever its name says, so that a page or an SVG is shown as its source."""
    try:
        is_text = "\0" not in content.decode()
    except UnicodeDecodeError:
        is_text = False
    return "text/plain; charset=utf-8" if is_text else "application/octet-stream"


def _store(backend: Backend, tenant: str, content: bytes) -> str:
    digest = hashlib.sha256(content).hexdigest()
    with backend.database.write() as session:
        upsert(session, Blob, tenant=tenant, digest=digest, stored_at=clock(session))
    backend.storage.put(tenant, digest, content)
    return digest

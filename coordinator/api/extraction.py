"""Routes for sources and extractions."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import anyio
from anyio.to_thread import run_sync
from fastapi import Query, Request

from coordinator.access.principal import Capability
from coordinator.api.binding import Routes
from coordinator.features.extraction import starting
from coordinator.features.extraction.sources import documents
from coordinator.inputs import Caller, Service
from wavelease.api.extraction import Document
from wavelease.api.operations import extraction as operations

router = Routes(tags=["knowledge"])

router.bind(operations.extract, starting.extract)
router.bind(operations.project, starting.project)

_A_FILE = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}


@router.serve(operations.store_document, openapi_extra={"requestBody": {"content": _A_FILE}})
async def store_document(
    backend: Service,
    caller: Caller,
    request: Request,
    name: Annotated[str, Query(max_length=5_000)],
) -> Document:
    caller.require(Capability.SUBMIT)
    with TemporaryDirectory(prefix="wavelease-source-") as folder:
        async with await anyio.open_file(file := Path(folder, "source"), "wb") as stream:
            async for chunk in request.stream():
                await stream.write(chunk)
        return await run_sync(documents.store, backend, caller, name, file)

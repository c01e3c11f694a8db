"""The operations that take claims from sources."""

from collections.abc import Mapping, Sequence

from pydantic import BaseModel

from wavelease.api import extraction
from wavelease.api.operations.declaring import Sent, body_of, get, post


@post("documents", extraction.Document, timeout=600)
def store_document(content: bytes, name: str) -> Sent:
    """A PDF, Markdown, text, HTML or CSV file. The same content is stored once."""
    headers = {"content-type": b"application/octet-stream"}
    return Sent(raw=content, query={"name": name}, headers=headers)


@post("extractions", extraction.Extraction, created=True, timeout=300)
def extract(
    sources: Sequence[Mapping[str, object]], schema: object, project: str, **options: object
) -> BaseModel:
    """Start a run for the slices of these sources that are not done."""
    given = {"sources": sources, "schema": schema, "project": project}
    return body_of(extraction.ExtractionRequest, **given, **options)


@get("projects", extraction.Project)
def project(*, name: str) -> None:
    """Its sources, with how many claims each has, and its spines."""

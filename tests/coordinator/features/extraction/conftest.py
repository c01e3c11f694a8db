import hashlib

import pytest

from tests.support.mcp import do


class Library:
    """An editor's agent on /mcp/extraction."""

    def __init__(self, served):
        self.served, self.client = served, served.client()
        self.door = served.door(served.token("editor", "service"), "extraction")

    def source(self, name, text, **more):
        content = text.encode() if isinstance(text, str) else text
        stored = self.client.store_document(content, name)
        assert stored.content_hash == hashlib.sha256(content).hexdigest()
        return {"name": name, "content_hash": stored.content_hash, **more}

    def create(self, *sources, schema="requirements", project="p", **more):
        return self.door.create_extraction_graph(
            sources=list(sources), schema=schema, project=project, **more
        )

    def claim(self, graph, quote, title=None, **more):
        return self.door.note(action="add", graph=graph, title=title or quote, quote=quote, **more)

    def finish(self, made, stem, audit="RESULT: PASS"):
        for step, result in ("extract", "[]"), ("scribe", "Stored."), ("audit", audit):
            do(self.door, f"{step}-{stem}", result, run_id=made["run_id"])


@pytest.fixture
def library(served):
    return Library(served)

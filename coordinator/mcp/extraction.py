"""/mcp/extraction: the coordinator's tools, and those with which its driver extracts claims."""

from typing import Literal

from mcp.server import MCPServer

from coordinator.engine.core.backend import Backend
from coordinator.features.extraction import starting, tasks
from coordinator.features.hosted.driver import Driver
from coordinator.mcp import coordinator, sources
from coordinator.mcp.tools import Text
from coordinator.views import reports
from wavelease.api.extraction import ExtractionRequest, SourceRequest
from wavelease.plan.rubric import Rubric


def create(backend: Backend) -> MCPServer:
    sources.add_to(tools := coordinator.all_tools(backend, tasks.AGENTS), backend)

    @tools.writes
    def create_extraction_graph(
        caller: Driver,
        sources: list[SourceRequest],
        schema: Text | Rubric,
        project: Text,
        target_entry_id: int | Text | None = None,
        hub_per_source: bool = True,
        batch_size: int = 0,
        synthesis_label: Text | None = None,
        parent_label: Text | None = None,
        spines: list[Text] | None = None,
        multi_spine: bool = False,
        synthesize: bool = True,
        slice_window: int = 0,
        slice_overlap: int = 0,
        slice_threshold: int = 0,
        reextract: bool = False,
        dispatch: Literal["host", "fleet"] = "host",
    ) -> object:
        """Start a run that takes cited claims from sources, by a schema such as requirements or
        paper. It leaves out the slices that are done. Drive it as any other run."""
        given = {
            k: v for k, v in locals().items() if k not in ("caller", "backend") and v is not None
        }
        if isinstance(schema, str):
            given["schema"] = starting.schema_in(backend, caller.repo, schema)
        made = starting.extract(backend, caller.principal, ExtractionRequest.model_validate(given))
        report = reports.report(backend, caller.principal, made.run_id)
        shown = {"task_id", "alias", "agent", "depends_on"}
        slices = {"done": made.slices_done, "to_do": made.slices_to_do}
        return made.model_dump(exclude={"slices_done", "slices_to_do"}) | {
            "task_ids": [task.task_id for task in report.tasks],
            "graph": [task.model_dump(include=shown) for task in report.tasks],
            "schema": schema if isinstance(schema, str) else schema.name,
            "graph_summary": {
                "sources": len(sources),
                "tasks": len(report.tasks),
                "slices": slices,
            },
        }

    return tools.server

"""/mcp/extractor: the tools of an attempt in an extraction."""

from mcp.server import MCPServer

from coordinator.engine.core.backend import Backend
from coordinator.mcp import agent, sources


def create(backend: Backend) -> MCPServer:
    sources.add_to(tools := agent.all_tools(backend), backend)
    return tools.server

"""/mcp/program: carry a product through many pull requests. It never approves, or reads a diff."""

from mcp.server import MCPServer

from coordinator.engine.core.backend import Backend
from coordinator.mcp.program import keeping, leading, working
from coordinator.mcp.program.caller import caller_of
from coordinator.mcp.tools import Tools
from wavelease import prompts


def create(backend: Backend) -> MCPServer:
    about = "Coordinates a product's work on the fleet. Begin with product, action detect."
    tools = Tools("wavelease-program", about, lambda request: caller_of(backend, request))

    @tools.server.prompt()
    def program() -> str:
        """Coordinate this repository's product for your user, through many pull requests."""
        return prompts.text("program")

    for module in (leading, working, keeping):
        module.add_to(tools, backend)
    return tools.server

"""The texts that teach a model the two roles that it can have over MCP."""

from importlib.resources import files
from typing import Literal


def text(name: Literal["coordinate", "direct", "program"]) -> str:
    return files(__name__).joinpath(f"{name}.md").read_text("utf-8")

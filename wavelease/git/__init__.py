"""Running git, and what Wavelease keeps and looks for in a repository."""

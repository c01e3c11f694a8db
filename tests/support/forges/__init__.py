"""The forges: a real Gitea, and a stand-in for GitHub."""

"""For the agent that coordinates a product: its lease, a summary, the news, and drafts."""

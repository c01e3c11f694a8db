"""When a run needs a person: questions, approvals, spent budgets, attempt caps and remotes."""

"""Budgets, ceilings, caps and fix cycles: the gates in a claim, and what the policy worker adds."""

"""Budgets, ceilings and cool-downs: what may keep a ready task from starting."""

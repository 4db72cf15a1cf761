"""Planner's parts: a learnt model, a plan through it, and the value beyond the plan."""

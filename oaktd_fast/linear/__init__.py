"""The analysis of linear models, in NumPy alone: fitting one to a log, judging it, and tuning a PID for it."""

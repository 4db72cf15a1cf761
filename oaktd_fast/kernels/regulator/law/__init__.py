"""The third stage: a move from the model, by LQR with a bound on Ms, preview and constraints."""

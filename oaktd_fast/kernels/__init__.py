"""Compiled code. Nothing here allocates or does I/O once it is running."""

"""One file an idea: its fields, limits and constants, its kernels, and what it does when a hook is called."""

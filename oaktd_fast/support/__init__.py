"""What the tools share: optional dependencies, and settings files."""

"""What users keep on disk: checkpoints, dumps, the schema of each released format, and migrations."""

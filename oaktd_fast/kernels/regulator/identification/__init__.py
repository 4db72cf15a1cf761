"""The second stage: an ARX model of the plant, scheduled by operating point, and how sure it is."""

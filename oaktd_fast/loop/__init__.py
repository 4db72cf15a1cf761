"""The parts of the fixed-rate runner."""

"""The first stage of a tick: judge each reading, and bring the readings to the model's pace."""

"""What the public learners are built on, and the read-only view through which tools see them."""

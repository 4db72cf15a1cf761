"""From a CSV log to a Regulator: reading the table, finding its stretches, and fitting."""

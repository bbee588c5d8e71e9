"""People's work: what they watch, and what they have decided."""

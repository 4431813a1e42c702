"""The guide, its live diagrams, and the prepared experiments."""

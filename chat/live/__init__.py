"""A reply while it is being written: its runner, its lease, its checkpoints and its streams."""

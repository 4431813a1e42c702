"""The experiments of "Expanding Embedding Spaces" (Charles Curt, 2024), on any collection."""

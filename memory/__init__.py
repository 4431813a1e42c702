"""Documents, recall, and the embedding-expansion lab."""

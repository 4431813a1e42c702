"""The chat's side of memory: messages going in, and notes coming out."""

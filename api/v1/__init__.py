"""OpenAI's formats, on the same engine and keys."""

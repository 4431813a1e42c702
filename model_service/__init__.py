"""Runs language models. Only `apps` and the commands know Django; nothing here knows users."""

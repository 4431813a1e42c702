"""The JSON and OpenAI-style endpoints: translation only."""

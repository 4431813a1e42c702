"""Settings, URLs and the ASGI entry: wiring only."""

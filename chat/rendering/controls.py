"""The settings panel's controls, derived from the settings' own definitions."""

from typing import Any

from model_service.apps import library
from model_service.settings import Settings

FIELDS: dict[str, dict[str, Any]] = Settings.model_json_schema()["properties"]


def controls(settings: Settings) -> list[dict[str, Any]]:
    choices = {"model": list(library().shelves)}
    return [
        {
            "name": name,
            "value": getattr(settings, name),
            "choices": choices.get(name, field.get("enum")),
        }
        | field
        for name, field in FIELDS.items()
    ]

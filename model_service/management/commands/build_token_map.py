from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser

from model_service import token_map
from model_service.apps import library
from model_service.settings import DEFAULT_MODEL


class Command(BaseCommand):
    help = "Build a model's token map with UMAP. By default it replaces the one that ships."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("model", nargs="?", default=DEFAULT_MODEL)
        parser.add_argument("--output", type=Path)

    def handle(self, *_: Any, model: str, output: Path | None, **__: Any) -> None:
        shelf = library().find(model)
        if not shelf:
            raise CommandError(f"{model} is not in CHARLESGPT_MODELS.")
        loaded = library().load(shelf.name).result()
        built = token_map.build(loaded)
        output = output or token_map.shipped_path(loaded.name, loaded.revision)
        output.write_bytes(built.to_bytes())
        self.stdout.write(f"Wrote {output}")

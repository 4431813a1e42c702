from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser

from memory.search.encoders import ENCODERS, RERANKER
from model_service.apps import library
from model_service.download import fetch


class Command(BaseCommand):
    help = "Download models now, so that the site can run without the internet."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("models", nargs="*", help="By default, all that the site uses.")

    def handle(self, *_: Any, models: list[str], **__: Any) -> None:
        for name in models or [*library().shelves, *ENCODERS.values(), RERANKER]:
            shelf = library().find(name)
            try:
                folder = fetch(shelf.source if shelf else name)
            except (OSError, ValueError) as error:
                raise CommandError(f"{name} could not be downloaded: {error}") from error
            self.stdout.write(f"{name}: {folder}")

from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser
from django.db import OperationalError

from hosting import backups


class Command(BaseCommand):
    help = "Write all of the site's data to one ZIP file. The site can go on running."
    requires_system_checks = ()

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, *_: Any, file: Path, **__: Any) -> None:
        try:
            backups.write(file)
        except (OSError, OperationalError) as error:
            raise CommandError(f"No backup was made: {error}") from error
        self.stdout.write(f"Wrote {file}. It holds everyone's data and the site's secret.")

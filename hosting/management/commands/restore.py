import zlib
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from django.core.management import BaseCommand, CommandError, CommandParser
from django.db import OperationalError

from hosting import backups


class Command(BaseCommand):
    help = "Load a backup into a new data folder, or into an empty database at DATABASE_URL."
    requires_system_checks = ()

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, *_: Any, file: Path, **__: Any) -> None:
        try:
            backups.read(file)
        except (BadZipFile, KeyError, ValueError, zlib.error) as error:
            raise CommandError(f"{file} is damaged, or not a backup: {error}") from error
        except (OSError, OperationalError) as error:
            raise CommandError(f"The restore did not finish: {error}") from error
        self.stdout.write("Restored.")

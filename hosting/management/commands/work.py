import os
import sys
import threading
from typing import Any

from django.core.management import BaseCommand, CommandParser, call_command


class Command(BaseCommand):
    help = "Run waiting jobs until there are none, or standard input closes. `serve` does this."
    requires_system_checks = ()

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name")

    def handle(self, *_: Any, name: str, **__: Any) -> None:
        def die_with_the_server() -> None:  # Which will hand this job out again.
            os.read(sys.stdin.fileno(), 1)
            os._exit(1)

        threading.Thread(target=die_with_the_server, daemon=True).start()
        options = ("--batch", "--no-reload", "--no-startup-delay", "--verbosity=0")
        call_command("db_worker", "--worker-id", name, *options)

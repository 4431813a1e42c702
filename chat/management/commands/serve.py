import os
import socket
from importlib import import_module
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError, CommandParser, call_command
from django.db import connection

from chat import checkpoints
from chat.worker import Worker

LOOPBACK = ("127.0.0.1", "localhost", "::1")


class Command(BaseCommand):
    help = "Migrate the database, and serve the site on Daphne."
    requires_system_checks = ()

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--host", default="127.0.0.1", help="0.0.0.0 serves the local network.")
        parser.add_argument("--port", default=8000, type=int)

    def handle(self, *_: Any, host: str, port: int, **__: Any) -> None:
        from daphne.endpoints import build_endpoint_description_strings
        from daphne.server import Server  # Installs Twisted's reactor, so not for other commands.

        if host not in LOOPBACK and not settings.HOSTS:
            settings.ALLOWED_HOSTS = ["*"]
        application = import_module(settings.ASGI_MODULE).application
        call_command("migrate", verbosity=0)
        worker = Worker(f"{socket.gethostname()[:50]}-{port}")
        connection.close()

        def announce() -> None:
            name = socket.gethostname() if host == "0.0.0.0" else host
            bound = server.listening_addresses[0][1]
            self.stdout.write(f"CharlesGPT is at http://{name}:{bound}/  (Ctrl+C stops it)")
            self.stdout.flush()

        class PromptServer(Server):  # type: ignore[misc]
            def listen_success(self, listener: Any) -> None:
                # Connections inherit this. Without it a token can wait for an acknowledgement.
                listener.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                super().listen_success(listener)

        endpoints = build_endpoint_description_strings(host=host, port=port)
        server = PromptServer(application, endpoints, ready_callable=announce)
        try:
            server.run()
        finally:
            worker.stop()
            checkpoints.interrupt_all()
        if server.abort_start:
            raise CommandError(f"Cannot listen on {host}:{port}. Choose another with --port.")
        os._exit(0)  # A normal exit would wait for threads whose requests can no longer finish.

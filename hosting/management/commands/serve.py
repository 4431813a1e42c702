import os
import socket
from importlib import import_module
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError, CommandParser, call_command
from django.db import Error, OperationalError, connection

from chat.live import checkpoints
from hosting.worker import Worker

LOOPBACK = ("127.0.0.1", "localhost", "::1")


class Command(BaseCommand):
    help = "Migrate the database, and serve the site on Daphne."
    requires_system_checks = ()

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--host", default="127.0.0.1", help="0.0.0.0 serves the local network.")
        parser.add_argument("--port", default=8000, type=int)

    def handle(self, *_: Any, host: str, port: int, **__: Any) -> None:
        from daphne.endpoints import build_endpoint_description_strings

        from hosting.server import Server

        if host not in LOOPBACK and not settings.HOSTS:
            settings.ALLOWED_HOSTS = ["*"]
        application = import_module(settings.ASGI_MODULE).application
        try:
            _migrate()
        except OperationalError as error:
            raise CommandError(f"The database cannot be used: {error}") from error
        worker = Worker(f"{socket.gethostname()[:50]}-{port}")

        def announce() -> None:
            worker.start()  # Only now: if the port is taken, so is the worker's name.
            name = socket.gethostname() if host == "0.0.0.0" else host
            bound = server.listening_addresses[0][1]
            self.stdout.write(f"CharlesGPT is at http://{name}:{bound}/  (Ctrl+C stops it)")
            self.stdout.flush()

        endpoints = build_endpoint_description_strings(host=host, port=port)
        server = Server(application, endpoints, ready_callable=announce)
        try:
            server.run()
        finally:
            _wind_up(worker)
        if server.abort_start:
            raise CommandError(f"Cannot listen on {host}:{port}. Choose another with --port.")
        os._exit(0)  # A normal exit would wait for threads whose requests can no longer finish.


def _wind_up(worker: Worker) -> None:
    try:
        checkpoints.interrupt_all()
        worker.stop()
    except Error as error:
        raise CommandError(f"The newest work could not be saved: {error}") from error


def _migrate() -> None:
    if connection.vendor == "postgresql":  # Nodes that start together take turns.
        connection.cursor().execute("SELECT pg_advisory_lock(hashtext('charlesgpt'))")
    call_command("migrate", verbosity=0)
    connection.close()

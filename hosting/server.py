"""Daphne, as the site needs it. Importing this installs Twisted's reactor."""

import os
import socket
import threading
from typing import Any

import daphne.server  # isort: skip
from daphne import http_protocol

from hosting.bodies import BoundedRequest

EXIT_SECONDS = 4.0

http_protocol.WebRequest = BoundedRequest  # Its factory has no other way to name the class.


class Server(daphne.server.Server):  # type: ignore[misc]
    def listen_success(self, listener: Any) -> None:
        # Connections inherit this. Without it a token can wait for an acknowledgement.
        listener.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        super().listen_success(listener)

    def kill_all_applications(self) -> Any:
        threading.Timer(EXIT_SECONDS, os._exit, [1]).start()  # In case the database hangs.
        for protocol, details in list(self.connections.items()):
            if "application_instance" not in details:  # Its body is still arriving.
                del self.connections[protocol]
        return super().kill_all_applications()

"""Logs hold no message text, key or secret link."""

import logging
import traceback
from typing import Any

from django.db import OperationalError

# These speak of the machine. Other errors may quote the values that caused them.
HARMLESS = (OSError, OperationalError, ImportError, AttributeError, MemoryError)


class Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line, request = super().format(record), getattr(record, "request", None)
        if request is not None and len(request.path) > 1:
            route = request.resolver_match.route if request.resolver_match else "…"
            return line.replace(request.path, f"/{route}", 1)
        return line

    def formatException(self, info: Any) -> str:
        kind, error, stack = info
        detail = f": {error}" if isinstance(error, HARMLESS) else ""
        return f"Traceback:\n{''.join(traceback.format_tb(stack))}{kind.__name__}{detail}"

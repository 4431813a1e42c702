"""The ASGI entry. Daphne has no lifespan events, so the node starts here."""

import os
import sys
from typing import Any

from django.core.asgi import get_asgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "charlesgpt_site.settings")
django_application = get_asgi_application()

from chat import node
from model_service.apps import library
from model_service.settings import DEFAULT_MODEL

# A forward pass gives up the GIL hundreds of times, and would wait 5 ms to get it back each time.
sys.setswitchinterval(0.0002)
library().load(DEFAULT_MODEL)


async def application(scope: Any, receive: Any, send: Any) -> None:
    node.adopt_loop()
    await django_application(scope, receive, send)

"""The ASGI entry. Daphne has no lifespan events, so the model starts to load here."""

import os
import sys

import django

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "charlesgpt_site.settings")
django.setup(set_prefix=False)

from charlesgpt_site.handler import Handler, with_static_files
from model_service.apps import library
from model_service.settings import DEFAULT_MODEL

# A forward pass gives up the GIL hundreds of times, and would wait 5 ms to get it back each time.
sys.setswitchinterval(0.0002)
library().load(DEFAULT_MODEL)
application = with_static_files(Handler())

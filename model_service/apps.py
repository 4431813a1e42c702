from functools import cache

from django.apps import AppConfig
from django.conf import settings

from model_service.library import Library


class ModelServiceConfig(AppConfig):
    name = "model_service"


@cache
def library() -> Library:
    """This process's models. Nothing loads until one is asked for."""
    return Library(
        settings.MODELS,
        weight_bytes=settings.MODEL_MEMORY_MB * 10**6,
        cache_bytes=settings.CACHE_MEMORY_MB * 10**6,
    )

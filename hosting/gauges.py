"""How the site is doing now. The dashboard and the Prometheus metrics show the same figures."""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np
from django.utils import timezone
from django_tasks_db.models import DBTaskResult

from chat.live import leases
from chat.models import Message, Status
from model_service.apps import library
from model_service.meter import generated


@dataclass(frozen=True)
class Gauge:
    name: str
    title: str
    value: float | None


def read() -> list[Gauge]:
    """Those that say "this node" are of the process that answers. The rest are of the site."""
    leases.interrupt_lapsed(Message.objects.all())
    active = list(leases.active().values_list("status", flat=True))
    since = timezone.now() - timedelta(minutes=15)
    latest = Message.objects.order_by("-id").values_list("created", "first_token_at")[:500]
    waits = [(first - at).total_seconds() for at, first in latest if first and at > since]
    median, slow = np.percentile(waits, [50, 95]).tolist() if waits else (None, None)
    engine = library().engine
    cached = sum(entry.sequence.nbytes for entry in engine.cache.entries()) if engine else 0
    return [
        Gauge("active_replies", "Replies being written", active.count(Status.GENERATING)),
        Gauge("queued_replies", "Replies waiting to begin", active.count(Status.QUEUED)),
        Gauge("waiting_jobs", "Background jobs waiting", DBTaskResult.objects.ready().count()),
        Gauge("first_token_median_seconds", "Seconds to first token, median", median),
        Gauge("first_token_p95_seconds", "Seconds to first token, 95th percentile", slow),
        Gauge(
            "engine_tasks", "Prompts in the engine, this node", len(engine.tasks) if engine else 0
        ),
        Gauge("tokens_per_second", "Tokens a second, this node", generated.per_second()),
        Gauge(
            "cache_used_percent",
            "Percent of the cache in use, this node. Full is normal.",
            100 * cached / library().cache_bytes,
        ),
    ]

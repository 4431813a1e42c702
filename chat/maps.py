"""Token maps for the embeddings panel: shipped with the site, or built by the worker."""

import gzip
import json
from functools import lru_cache

from django.db import transaction
from django_tasks import TaskResultStatus, task
from django_tasks_db.models import DBTaskResult

from accounts.refusals import Refusal
from chat.models import BuiltMap
from model_service import token_map
from model_service.apps import library


@lru_cache(maxsize=4)
def gzipped_json(name: str) -> bytes:
    vocabulary = library().template(name).vocabulary
    found = token_map.TokenMap.from_bytes(_stored(name, library().shelves[name].revision))
    content = {
        "extent": token_map.EXTENT,
        "points": found.points.ravel().tolist(),
        "landmarks": found.landmarks.tolist(),
        "labels": [vocabulary.label(token) for token in range(len(vocabulary))],
    }
    return gzip.compress(json.dumps(content, separators=(",", ":")).encode(), compresslevel=4)


def _stored(name: str, revision: str) -> bytes:
    shipped = token_map.shipped_path(name, revision)
    if shipped.exists():
        return shipped.read_bytes()
    with transaction.atomic():
        row, _ = BuiltMap.objects.select_for_update().get_or_create(model=name, revision=revision)
        if row.data:
            return bytes(row.data)
        underway = DBTaskResult.objects.exclude(status=TaskResultStatus.FAILED)
        failed = row.task_id and not underway.filter(pk=row.task_id).exists()
        row.task_id = "" if failed else row.task_id or build.enqueue(row.pk).id
        row.save()
    if failed:
        raise Refusal(f"The map of {name} could not be built. Reopen this panel to try again.", 500)
    raise Refusal(
        f"Building the map of {name}. This takes a few minutes, once.", 503, retry_after=5
    )


@task()
def build(pk: int) -> None:
    row = BuiltMap.objects.get(pk=pk)
    row.data = token_map.build(library().load(row.model).result()).to_bytes()
    row.save(update_fields=["data"])

"""All of some people's data, as a ZIP file."""

import asyncio
import json
import tempfile
from collections.abc import AsyncIterator, Iterable, Iterator
from typing import IO
from zipfile import ZIP_DEFLATED, ZipFile

from django.http import StreamingHttpResponse
from django.utils.text import slugify

from accounts.models import User
from chat import conversations
from chat.transfer import archive


def response(users: Iterable[User]) -> StreamingHttpResponse:
    file = tempfile.TemporaryFile()  # noqa: SIM115
    with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as bundle:
        for user in users:
            for name, content in _files(user):
                bundle.writestr(f"{_named(user.username, user.pk)}/{name}", content)
    headers = {
        "Content-Disposition": 'attachment; filename="charlesgpt-data.zip"',
        "Content-Length": str(file.tell()),
    }
    return StreamingHttpResponse(_chunks(file), "application/zip", headers=headers)


def _files(user: User) -> Iterator[tuple[str, str | bytes]]:
    keys = list(user.api_keys.values("name", "hint", "created"))
    account = {"username": user.username, "joined": user.date_joined, "api_keys": keys}
    yield "account.json", json.dumps(account, default=str, indent=2)
    for chat in conversations.owned_by(user):
        name = _named(chat.title, chat.pk.hex[:8])
        yield f"conversations/{name}.json", archive.pack(chat).model_dump_json()
    for collection in user.collections.defer("space"):
        folder = f"collections/{_named(collection.name, collection.pk)}"
        for document in collection.documents.filter(link="", error="").iterator(1):
            name = f"{folder}/{_named(document.name, document.pk)}"
            if document.upload:  # It is still unread.
                yield f"{name}.{slugify(document.name.rpartition('.')[2])}", bytes(document.upload)
            else:
                texts = document.passages.order_by("position").values_list("text", flat=True)
                yield f"{name}.txt", "\n\n".join(texts)
        for run in collection.runs.values("id", "recipe", "epochs", "picture"):
            yield f"{folder}/run-{run['id']}.json", json.dumps(run)


def _named(title: str, key: object) -> str:
    return f"{slugify(title, allow_unicode=True)[:50] or 'untitled'}-{key}"


async def _chunks(file: IO[bytes]) -> AsyncIterator[bytes]:
    with file:
        file.seek(0)
        while chunk := await asyncio.to_thread(file.read, 2**18):
            yield chunk

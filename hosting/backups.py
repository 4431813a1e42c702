"""The whole site as one ZIP file, which any later release can load into either kind of database.

Tables are JSON Lines. The manifest names the migrations that they had, so a restore builds that
schema, fills it, and then migrates it as an upgrade would.
"""

import base64
import json
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

from django.conf import settings
from django.core.management import CommandError, call_command
from django.core.management.color import no_style
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor

from accounts.models import User

FORMAT = {"format": "charlesgpt-backup", "version": 1}
Migrations = list[tuple[str, str]]


def write(path: Path) -> None:
    """One consistent moment, while the site goes on running."""
    if path.is_dir():
        raise CommandError(f"{path} is a folder. Name a file, such as {path / 'site.zip'}.")
    partial = path.with_name(f"{path.name}.partial")
    partial.touch(mode=0o600)
    try:
        with ZipFile(partial, "w", ZIP_DEFLATED, compresslevel=1) as archive, _snapshot():
            applied = sorted(MigrationExecutor(connection).loader.applied_migrations)
            if not applied:
                raise CommandError(
                    "There is no data here. Check CHARLESGPT_DATA_DIR and DATABASE_URL."
                )
            archive.writestr("manifest.json", json.dumps(FORMAT | {"migrations": applied}))
            archive.writestr("secret_key", settings.SECRET_KEY)
            for file in sorted(settings.DATA_DIR.glob("experiments/*.toml")):
                archive.write(file, f"experiments/{file.name}")
            for model in _models(applied):
                names = [field.attname for field in model._meta.local_concrete_fields]
                with archive.open(_member(model), "w", force_zip64=True) as table:
                    for row in model._base_manager.order_by("pk").values(*names).iterator(100):
                        table.write(json.dumps(row, default=_encode).encode() + b"\n")
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def read(path: Path) -> None:
    """Into a database that has no users."""
    if User._meta.db_table in connection.introspection.table_names() and User.objects.exists():
        raise CommandError("This database has users. Restore into a new data folder or database.")
    with ZipFile(path) as archive:
        manifest = json.loads(archive.read("manifest.json"))
        applied = [(app, name) for app, name in manifest.pop("migrations")]
        executor = MigrationExecutor(connection)
        if manifest != FORMAT or not {*applied} <= {*executor.loader.graph.nodes}:
            raise CommandError("That backup is from a later release. Upgrade first.")
        executor.migrate(list(dict(applied).items()))  # Each app's last.
        (secret := settings.DATA_DIR / "secret_key").touch(mode=0o600)
        secret.write_bytes(archive.read("secret_key"))
        for name in archive.namelist():
            if name.startswith("experiments/"):
                archive.extract(name, settings.DATA_DIR)
        _fill(archive, _models(applied))  # Last, so that a restore that fails can be tried again.
    call_command("migrate", verbosity=0)


@contextmanager
def _snapshot() -> Iterator[None]:
    connection.ensure_connection()
    vars(connection)["transaction_mode"] = "DEFERRED"  # On SQLite, leave the write lock to others.
    with transaction.atomic():
        if connection.vendor == "postgresql":
            connection.cursor().execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        yield


def _models(applied: Migrations) -> list[Any]:
    state = MigrationExecutor(connection).loader.project_state(applied)
    return [m for m in state.apps.get_models(include_auto_created=True) if not m._meta.proxy]


def _member(model: Any) -> str:
    return f"tables/{model._meta.db_table}.jsonl"


def _encode(value: object) -> str:
    """As the field's `to_python` reads it."""
    if isinstance(value, bytes | memoryview):
        return base64.b64encode(value).decode()
    return value.isoformat() if isinstance(value, datetime) else str(value)


@transaction.atomic
def _fill(archive: ZipFile, models: list[Any]) -> None:
    """In plain SQL, since saving a model would stamp it with the present time."""
    quote, cursor = connection.ops.quote_name, connection.cursor()
    for model in models:
        table, fields = quote(model._meta.db_table), model._meta.local_concrete_fields
        columns, marks = ", ".join(quote(f.column) for f in fields), ", ".join(["%s"] * len(fields))
        cursor.execute(f"DELETE FROM {table}")
        rows = (
            [f.get_db_prep_save(f.to_python(row[f.attname]), cursor.db) for f in fields]
            for row in map(json.loads, archive.open(_member(model)))
        )
        while batch := list(islice(rows, 100)):
            cursor.executemany(f"INSERT INTO {table} ({columns}) VALUES ({marks})", batch)
    for statement in connection.ops.sequence_reset_sql(no_style(), models):
        cursor.execute(statement)

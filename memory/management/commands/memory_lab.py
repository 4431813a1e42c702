import json
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser, call_command

from accounts.models import User
from accounts.refusals import Refusal
from memory import documents, jobs
from memory.lab import runs
from memory.lab.recipe import Recipe
from memory.models import Collection, Run, State


class Command(BaseCommand):
    help = "Make a lab run here and now, and print it as JSON. It also appears on the lab's page."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("username", help="The collection's owner, who is created if need be.")
        parser.add_argument("collection", help="Its name. It is created if need be.")
        parser.add_argument("files", nargs="*", type=Path, help="To add, unless it has them.")
        for name, field in Recipe.model_json_schema()["properties"].items():
            text = field["description"].replace("%", "%%")
            parser.add_argument(
                f"--{name}", choices=field["enum"], default=field["default"], help=text
            )

    def handle(
        self, *_: Any, username: str, collection: str, files: list[Path], **options: Any
    ) -> None:
        call_command("migrate", verbosity=0)
        owner, _created = User.objects.get_or_create(username=username)
        try:
            found = owner.collections.filter(name=collection).first()
            found = found or documents.create_collection(owner, collection)
            for path in files:
                self._add(found, path)
            run = self._complete(runs.create(found, Recipe.model_validate(options)))
        except (Refusal, OSError) as error:
            raise CommandError(str(error)) from error
        crowding = {side: run.picture[side]["crowding"] for side in ("before", "after")}
        page = run.get_absolute_url()
        self.stdout.write(json.dumps({"page": page, "crowding": crowding, "epochs": run.epochs}))

    def _add(self, collection: Collection, path: Path) -> None:
        self.stderr.write(f"Reading {path}", str)
        data = path.read_bytes()
        held = documents.holding(collection, data)
        document = held or documents.create(collection, path.name, data)
        jobs.advance(document, lambda: True)
        if document.error:
            raise Refusal(f"{path}: {document.error}")

    def _complete(self, run: Run) -> Run:
        try:
            while run.is_unfinished:
                jobs.advance(run, jobs.slice_timer())
                run.refresh_from_db(fields=["state"])
                last = run.epochs[-1]["validation_similarity"] if run.epochs else 0
                self.stderr.write(f"Epoch {len(run.epochs)}: similarity {last:.1%}", str)
        except KeyboardInterrupt:
            run.note(state=State.CANCELLED)  # The page can resume it.
        if run.state != State.DONE:
            raise Refusal(run.error or "The run was cancelled.")
        return run

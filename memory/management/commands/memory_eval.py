import json
from pathlib import Path
from statistics import fmean
from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser


class Command(BaseCommand):
    help = "Measure recall@10 on folders in BEIR's layout. Each is a collection of its own."
    requires_system_checks = ()

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("folders", nargs="+", type=Path)
        parser.add_argument("--json", action="store_true", dest="as_json")

    def handle(self, *_: Any, folders: list[Path], as_json: bool, **__: Any) -> None:
        from memory.evaluation import recalls

        rows: list[dict[str, float]] = []
        for folder in folders:
            try:
                rows += recalls(folder)
            except (OSError, ValueError, KeyError) as error:
                raise CommandError(f"{folder} is not a BEIR folder: {error!r}") from error
        if not rows:
            raise CommandError("No query has an answer in qrels/*.tsv.")
        means = {method: fmean(row[method] for row in rows) for method in rows[0]}
        if as_json:
            self.stdout.write(json.dumps({name: {"recall@10": x} for name, x in means.items()}))
        else:
            self.stdout.write(f"Recall@10 over {len(rows)} queries")
            self.stdout.write("\n".join(f"{name:12} {x:.3f}" for name, x in means.items()))

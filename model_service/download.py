"""Finds a model's files: in a folder, in Hugging Face's local cache, or else on the hub."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download
from huggingface_hub.errors import LocalEntryNotFoundError
from tqdm import tqdm

FILES = [
    "config.json",
    "generation_config.json",
    "tokenizer*.json",
    "*.jinja",
    "model*.safetensors*",
]


def fetch(source: str, report: Callable[[int, int], None] = lambda *_: None) -> Path:
    """The folder that holds the model. `report` is given the bytes done and the total."""
    if Path(source).is_dir():
        return Path(source)
    with suppress(LocalEntryNotFoundError):
        folder = Path(snapshot_download(source, allow_patterns=FILES, local_files_only=True))
        if all(
            any(folder.glob(name)) for name in ("config.json", "tokenizer.json", "*.safetensors")
        ):
            return folder

    class Progress(tqdm):  # type: ignore[misc]
        """The hub makes several bars. This shows the one that counts bytes written to disk."""

        def __init__(self, *args: Any, desc: str = "", **options: Any) -> None:
            hidden = not desc.startswith("Reconstructing")
            super().__init__(*args, desc=source, **options | {"disable": hidden})

        def update(self, n: float | None = 1) -> None:
            super().update(n)
            if not self.disable:
                report(int(self.n), int(self.total or 0))

    return Path(snapshot_download(source, allow_patterns=FILES, tqdm_class=Progress))

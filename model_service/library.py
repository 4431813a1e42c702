"""The models on offer. Each loads on first use, in the background, within a memory budget."""

import gc
import json
import logging
import os
import sys
import threading
import time
from collections.abc import Iterable
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from model_service.download import fetch
from model_service.jobs import Job, warm
from model_service.settings import DEFAULT_MODEL, Settings
from model_service.template import Template
from model_service.tokens import Vocabulary

if TYPE_CHECKING:  # These import torch, which takes seconds: the site must answer meanwhile.
    from model_service.engine import Engine
    from model_service.network import Network

T = TypeVar("T")
logger = logging.getLogger(__name__)

DEFAULT_SOURCE = "openai-community/gpt2"
RETRY_SECONDS = 10
PATIENCE_SECONDS = 20


class Unavailable(Exception):
    """The model cannot answer now. The message says why, and what to do."""


@dataclass(frozen=True)
class Model:
    name: str
    revision: str
    template: Template
    network: "Network"
    engine: "Engine"

    @property
    def vocabulary(self) -> Vocabulary:
        return self.template.vocabulary

    def submit(self, owner: str, job: Job[T], slot: str | None = None) -> Future[T]:
        return self.engine.submit(self.network, owner, job, slot)

    def answer(self, owner: str, job: Job[T], slot: str | None = None) -> T:
        """For somebody who is waiting. Replies come first, and can fill the cores."""
        future = self.submit(owner, job, slot)
        try:
            return future.result(PATIENCE_SECONDS)
        except TimeoutError:
            future.cancel()
            raise Unavailable(
                "The model is too busy with replies to work this out now. You can still send."
            ) from None


@dataclass
class Shelf:
    """One model's place in the library, whether or not it is loaded."""

    name: str
    source: str
    template: Template | None = None  # Kept when the weights are unloaded.
    revision: str = ""
    loading: Future[Model] | None = None
    status: str = ""
    progress: float | None = None
    used: float = 0.0
    failed_at: float | None = None
    readable: threading.Event = field(default_factory=threading.Event)  # Or it never will be.

    @property
    def model(self) -> Model | None:
        loading = self.loading
        return loading.result() if loading and loading.done() and not loading.exception() else None


class Library:
    def __init__(self, sources: Iterable[str], *, weight_bytes: int, cache_bytes: int) -> None:
        named = {Path(source).name: source for source in [DEFAULT_SOURCE, *sources]}
        self.shelves = {name: Shelf(name, source) for name, source in named.items()}
        self.weight_bytes, self.cache_bytes = weight_bytes, cache_bytes
        self.engine: Engine | None = None
        self._lock, self._one_load = threading.Lock(), threading.Lock()

    def find(self, name: str) -> Shelf | None:
        """By its short name, or by the hub name or folder that it came from."""
        return next((s for s in self.shelves.values() if name in (s.name, s.source)), None)

    def load(self, name: str) -> Future[Model]:
        """Begin to load the model, unless that has begun. A failure is retried after a while."""
        shelf = self.shelves[name]
        with self._lock:
            shelf.used = time.monotonic()
            if not shelf.loading or shelf.used > (shelf.failed_at or shelf.used) + RETRY_SECONDS:
                shelf.readable.clear()
                shelf.loading = future = Future[Model]()
                future.set_running_or_notify_cancel()  # Nobody who waits for it can cancel it.
                shelf.status, shelf.progress, shelf.failed_at = f"Loading {name}…", None, None
                threading.Thread(target=self._load, args=(shelf, future), daemon=True).start()
            return shelf.loading

    def model(self, name: str) -> Model:
        self.load(name)
        if model := self.shelves[name].model:
            return model
        raise Unavailable(self.shelves[name].status)

    def template(self, name: str, wait: float = 1.0) -> Template:
        """The model's tokenizer and prompt format, which are ready before its weights."""
        shelf = self.shelves[name]
        if not shelf.template:
            self.load(name)
            shelf.readable.wait(wait)
        if not shelf.template:
            raise Unavailable(shelf.status)
        return shelf.template

    def _load(self, shelf: Shelf, future: Future[Model]) -> None:
        if self.engine and sys.platform == "linux":  # Where a thread has a priority of its own.
            os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), 19)
        try:
            folder = self._download(shelf)
            shelf.status, shelf.progress = f"Loading {shelf.name}…", None
            with self._one_load:
                future.set_result(self._open(shelf, folder))
            logger.info("%s is ready.", shelf.name)
        except Exception as error:
            known = isinstance(error, Unavailable)
            shelf.status = str(error) if known else f"{shelf.name} could not be loaded: {error}"
            shelf.failed_at, shelf.progress = time.monotonic(), None
            logger.error("%s (%r)", shelf.status, error.__cause__ or error)
            future.set_exception(Unavailable(shelf.status))
            shelf.readable.set()

    @staticmethod
    def _download(shelf: Shelf) -> Path:
        def report(done: int, total: int) -> None:
            shelf.status = f"Downloading {shelf.name}: {done / 1e6:.0f} of {total / 1e6:.0f} MB"
            shelf.progress = done / max(total, done, 1)

        try:
            return fetch(shelf.source, report)
        except Exception as error:
            raise Unavailable(
                f"{shelf.name} could not be downloaded. Check its name, and that the server "
                "can reach huggingface.co and has free disk space. Or put a folder that holds the "
                "model in CHARLESGPT_MODELS."
            ) from error

    def _open(self, shelf: Shelf, folder: Path) -> Model:
        shelf.revision = folder.name if folder.parent.name == "snapshots" else "local"
        shelf.template = template = shelf.template or read_template(folder)
        shelf.readable.set()

        from model_service.cache import EVERYONE
        from model_service.engine import Engine
        from model_service.heap import tidy
        from model_service.network import Network, estimate_bytes

        self.engine = self.engine or Engine(self.cache_bytes)
        if shelf.name != DEFAULT_MODEL:
            self._make_room(self.engine, shelf.name, estimate_bytes(folder))
        network = Network(folder, len(template.vocabulary))
        model = Model(shelf.name, shelf.revision, template, network, self.engine)
        tidy()
        if shelf.name == DEFAULT_MODEL:
            gc.freeze()  # Walking torch's million objects again would stall every reply.
        opening = template.opening_ids
        for ids in filter(None, (opening, opening[Settings().window.stride :])):
            model.submit(EVERYONE, warm(ids, scored=True)).result()
        return model

    def _make_room(self, engine: "Engine", name: str, needed: int) -> None:
        """Unload idle models, least recently used first. The default model always stays."""
        loaded = {s.name: model.network for s in self.shelves.values() if (model := s.model)}
        busy = {task.network for task in list(engine.tasks)}
        idle = [n for n, network in loaded.items() if n != DEFAULT_MODEL and network not in busy]
        idle.sort(key=lambda name: self.shelves[name].used)
        kept = sum(network.nbytes for n, network in loaded.items() if n not in idle)
        if kept + needed > self.weight_bytes:
            raise Unavailable(
                f"There is no room in memory for {name} now. Try again when other replies have "
                "ended, or raise CHARLESGPT_MODEL_MEMORY_MB."
            )
        while sum(network.nbytes for network in loaded.values()) + needed > self.weight_bytes:
            self.shelves[idle[0]].loading = None
            del loaded[idle.pop(0)]


def read_template(folder: Path) -> Template:
    def read(name: str) -> dict[str, Any]:
        return dict(json.loads((folder / name).read_bytes())) if (folder / name).exists() else {}

    eos = (read("config.json") | read("generation_config.json"))["eos_token_id"]
    tokenizer_json = (folder / "tokenizer.json").read_text(encoding="utf-8")
    vocabulary = Vocabulary(tokenizer_json, eos if isinstance(eos, list) else [eos])
    if not (read("tokenizer_config.json").get("chat_template") or any(folder.glob("*.jinja"))):
        return Template.plain(vocabulary)

    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    options: dict[str, Any] = {"tokenize": False, "add_generation_prompt": True}
    return Template.learned(vocabulary, lambda m: str(tokenizer.apply_chat_template(m, **options)))

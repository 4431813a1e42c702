"""The small pretrained models that embed passages and judge their relevance."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np

from model_service.download import fetch
from model_service.library import Unavailable
from model_service.sampling import Floats

DEFAULT = "all-MiniLM-L6-v2"
ENCODERS = {
    DEFAULT: "sentence-transformers/all-MiniLM-L6-v2",
    "bert-base-uncased": "google-bert/bert-base-uncased",
}
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
WIDTH = 384  # Of the default encoder's vectors, which are the ones that are stored.
BATCH_TOKENS = 512
PAIR_TOKENS = 112

# One pass at a time, and short ones, so that recall takes turns and replies keep their pace.
_thread = ThreadPoolExecutor(1, "encoder")


def prepare() -> None:
    """Begin to load what recall needs."""
    for source in (ENCODERS[DEFAULT], RERANKER):
        _thread.submit(_load, source)


def embed(texts: Sequence[str], encoder: str = DEFAULT) -> Floats:
    """Unit vectors: the mean of each text's final hidden states."""
    source = ENCODERS[encoder]

    def pool(output: Any, mask: Any) -> Any:
        return (output.last_hidden_state * mask[..., None]).sum(1)

    return unit(_run(source, _tokenize(source, [list(texts)], 256), pool))


def relevance(query: str, texts: Sequence[str], budget: int) -> Floats:
    """Log-odds that each text answers the query, for as many as fit in `budget` tokens."""
    pairs = _tokenize(RERANKER, [[query] * len(texts), list(texts)], PAIR_TOKENS)
    fitting = np.cumsum([len(pair["input_ids"]) for pair in pairs]) <= budget
    return _run(RERANKER, pairs[: fitting.sum()], lambda output, _: output.logits[:, 0])


def unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-9))


def _tokenize(source: str, columns: list[list[str]], limit: int) -> list[dict[str, list[int]]]:
    def work() -> Any:
        return _load(source)[0](*columns, truncation=True, max_length=limit)

    found = _thread.submit(work).result()
    return [dict(zip(found, row, strict=True)) for row in zip(*found.values(), strict=True)]


def _run(source: str, inputs: list[dict[str, list[int]]], read: Callable[..., Any]) -> Floats:
    """Inputs of like length share a pass, so little of it is padding."""

    def work(rows: list[int]) -> Any:
        tokenizer, model = _load(source)
        batch = tokenizer.pad([inputs[row] for row in rows], return_tensors="pt")
        return read(model(**batch), batch["attention_mask"]).numpy()

    lengths = np.array([len(row["input_ids"]) for row in inputs])
    order, results = np.argsort(-lengths), []
    waiting = order.tolist()
    while waiting:
        count = BATCH_TOKENS // lengths[waiting[0]]
        results.append(_thread.submit(work, waiting[:count]).result())
        del waiting[:count]
    return np.asarray(np.concatenate(results)[np.argsort(order)])


@cache
def _load(source: str) -> tuple[Any, Any]:
    from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer
    from transformers.utils import logging

    logging.disable_progress_bar()
    logging.set_verbosity_error()  # BERT's checkpoint also holds heads that are not needed.
    try:
        folder = fetch(source)
    except Exception as error:
        raise Unavailable(
            f"Memory needs {source}, which could not be downloaded. Check that the server can "
            "reach huggingface.co, or turn memory off."
        ) from error
    kind = AutoModelForSequenceClassification if source == RERANKER else AutoModel
    model = kind.from_pretrained(folder, use_safetensors=True).requires_grad_(False)
    return AutoTokenizer.from_pretrained(folder), model

"""The fast path against `transformers` in float32, at every position of full windows."""

import numpy as np
import torch
from transformers import AutoModelForCausalLM

from benchmarks.common import Bench, report
from model_service import metrics
from model_service.download import fetch
from model_service.jobs import Job, Read
from model_service.library import DEFAULT_SOURCE, Library
from model_service.sampling import Floats

WINDOWS, SIZE, CHUNK = 10, 1024, 64


def errors(ids: list[int], expected: Floats) -> Job[list[float]]:
    found = []
    for end in range(CHUNK, SIZE + 1, CHUNK):
        predictions = (yield Read(ids[:end], outputs=CHUNK)).predictions
        pairs = zip(predictions, expected[end - CHUNK : end], strict=True)
        found += [float(np.abs(np.exp(ours.logprobs) - theirs).max()) for ours, theirs in pairs]
    return found


async def run(bench: Bench) -> None:
    model = Library([], weight_bytes=10**10, cache_bytes=10**9).load("gpt2").result()
    peer = AutoModelForCausalLM.from_pretrained(fetch(DEFAULT_SOURCE)).requires_grad_(False)
    points, drift = [], []
    for ids in (bench.passage(SIZE) for _ in range(WINDOWS)):
        output = peer(torch.tensor([ids]), labels=torch.tensor([ids]))
        points += model.submit("bench", errors(ids, output.logits[0].softmax(-1).numpy())).result()
        perplexity = metrics.perplexity(model.submit("bench", metrics.score(ids)).result().logprobs)
        drift.append(abs(perplexity / output.loss.exp().item() - 1))
    worst, usual = 100 * np.percentile(points, [100, 99])
    report(
        f"Error against float32, over {len(points):,} positions",
        f"{worst:.2f} points at worst, {usual:.2f} at the 99th percentile; "
        f"perplexity within {max(drift):.3%}",
    )

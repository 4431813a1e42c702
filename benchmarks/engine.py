"""The engine alone against `transformers.generate` in float32, prompts included."""

import time

import torch
from transformers import AutoModelForCausalLM

from benchmarks.common import Bench, report
from model_service.download import fetch
from model_service.generation import Generation
from model_service.library import DEFAULT_SOURCE, Library
from model_service.sampling import Bias
from model_service.settings import Settings

PROMPT, NEW = 150, 120
SAMPLING = {"temperature": 1.0, "top_k": 30, "top_p": 0.95}  # Hot enough that guesses seldom hit.


async def run(bench: Bench) -> None:
    model = Library([], weight_bytes=10**10, cache_bytes=10**9).load("gpt2").result()
    peer = AutoModelForCausalLM.from_pretrained(fetch(DEFAULT_SOURCE))
    settings = Settings(**SAMPLING, repetition_penalty=1, max_new_tokens=NEW, seconds_per_token=0)

    def ours(prompts: list[list[int]]) -> None:
        endless = Bias({50256: -100})
        jobs = [
            Generation(model.vocabulary, ids, settings, 0, lambda _: None, bias=endless)
            for ids in prompts
        ]
        for future in [
            model.submit(f"{len(prompts)} {i}", job.run()) for i, job in enumerate(jobs)
        ]:
            future.result()

    def theirs(prompts: list[list[int]]) -> None:
        ids, lengths = torch.tensor(prompts), {"min_new_tokens": NEW, "max_new_tokens": NEW}
        peer.generate(
            ids,
            attention_mask=torch.ones_like(ids),
            do_sample=True,
            pad_token_id=0,
            **SAMPLING,
            **lengths,
        )

    batches = [[bench.passage(PROMPT) for _ in range(streams)] for streams in (1, 1, 16)]
    speeds = []
    for generate in (ours, theirs):
        for prompts in batches:  # The first only warms up.
            began = time.perf_counter()
            generate(prompts)
            speeds.append(len(prompts) * NEW / (time.perf_counter() - began))
    for streams, own, other in zip((1, 16), speeds[1:3], speeds[4:], strict=True):
        report(
            f"The engine alone, {streams} at once",
            f"{own:.0f} tokens/s: **{own / other:.1f}×** `transformers.generate` ({other:.0f})",
        )

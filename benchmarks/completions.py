"""Five-turn conversations over /v1/completions, here and on llama-server."""

import asyncio
import json
import sys
import time

from benchmarks import llama
from benchmarks.common import Bench, ms, report, session, template
from model_service.settings import Settings

REQUEST = {"model": "gpt2", "temperature": 0.3, "top_k": 30, "top_p": 0.95, "max_tokens": 40}
REQUEST |= {"logprobs": 10, "stream": True, "stream_options": {"include_usage": True}}
Script = list[list[str]]  # One user's conversations, each a list of questions.


async def converse(url: str, key: str, script: Script, waits: list[float]) -> int:
    prompt, count = template(), 0
    async with session(url, key) as http:
        for questions in script:
            ids = prompt.opening_ids
            for question in questions:
                ids += prompt.part("user", question).ids + prompt.labels["assistant"]
                body, began, text = (
                    REQUEST | {"prompt": Settings().window.cut(ids)},
                    time.perf_counter(),
                    "",
                )
                async with http.post("/v1/completions", json=body) as response:
                    async for line in response.content:
                        if line.startswith(b"data: {"):
                            chunk = json.loads(line[5:])
                            waits += [] if text else [time.perf_counter() - began]
                            text += "".join(choice["text"] for choice in chunk["choices"])
                            count += (chunk.get("usage") or {}).get("completion_tokens", 0)
                ids += prompt.vocabulary.encode(text)
    return count


async def measure(url: str, keys: list[str], scripts: list[Script]) -> tuple[float, str]:
    """Tokens a second, and the median wait for a first token."""
    await converse(url, keys[0], [["Are you warm?"]], [])
    began, waits = time.perf_counter(), list[float]()
    users = (converse(url, key, script, waits) for key, script in zip(keys, scripts, strict=False))
    return sum(await asyncio.gather(*users)) / (time.perf_counter() - began), ms(waits)


async def run(bench: Bench) -> None:
    model = bench.llama_server and llama.write_model(bench.folder / "gpt2.gguf")
    keys = [bench.site().manage("create_api_key", f"user{i}").split()[-1] for i in range(16)]
    for users, conversations in ((16, 1), (1, 4)):
        scripts = [
            [[bench.question() for _ in range(5)] for _ in range(conversations)]
            for _ in range(users)
        ]
        with bench.site() as site:
            speed, wait = await measure(site.url, keys, scripts)
        result, peers = f"{speed:.0f} tokens/s, first token in {wait}", []
        for variant in llama.VARIANTS if model and bench.llama_server else ():
            try:
                with llama.serving(bench.llama_server, model, users, variant) as url:
                    peers.append((*await measure(url, keys, scripts), variant))
                print(f"llama-server, {users} users: {peers[-1]}", file=sys.stderr)
            except ChildProcessError as error:
                print(error, file=sys.stderr)
        if peers:
            best, wait, variant = max(peers)
            result += f": **{speed / best:.2f}×** `llama-server {variant}` ({best:.0f}, {wait})"
        report(f"{users} unpaced, over `/v1/completions`", result)

"""What one person waits for: alone, in the inspector, and beside somebody's flood."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable
from itertools import pairwise

from benchmarks.common import Bench, Visitor, ms, report, session, template
from tests.texts import ENDLESS

GREEDY = {"temperature": 0, "repetition_penalty": 1, "max_new_tokens": 80, "seconds_per_token": 0.2}


async def responsiveness(bench: Bench, visitor: Visitor) -> None:
    firsts, keys, sliders = [], [], []
    for _ in range(12):
        question = bench.question()
        keys += [
            await visitor.timed("preview", text=question[:n]) for n in range(1, len(question) + 1)
        ]
        sliders += [
            await visitor.timed("preview", text=question, temperature=t / 4) for t in range(5)
        ]
        firsts += (await visitor.send(question, seconds_per_token=0.05))[:1]
    report(
        "1 user, median: Send to first token; pause to preview; slider to chart",
        "; ".join(map(ms, (firsts, keys, sliders))),
    )


async def pace(visitor: Visitor, work: str, *nuisances: Callable[[], Awaitable[object]]) -> None:
    async def repeat(nuisance: Callable[[], Awaitable[object]]) -> None:
        while True:
            await nuisance()

    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(repeat(nuisance)) for nuisance in nuisances]
        await asyncio.sleep(1)
        times = await visitor.send(ENDLESS, **GREEDY)
        for task in tasks:
            task.cancel()
    gaps = [b - a for a, b in pairwise(times)]
    report(
        work,
        f"gap {ms(gaps, 95)} at the 95th percentile and {ms(gaps, 100)} at worst, "
        f"first token {ms(times[:1])}",
    )


async def fill_window(bench: Bench, visitor: Visitor, size: int) -> int:
    """Start a conversation that nearly fills the window. Returns its reply's position."""
    text = template().vocabulary.decode(bench.passage(size - 140))
    visitor.base, visitor.state["shown"] = Visitor(visitor.http).base, ""
    await visitor.send(text, max_context_tokens=size, max_new_tokens=4, seconds_per_token=0)
    return len(template().prompt([("user", text.replace("\r\n", "\n"))]))


async def removal(visitor: Visitor, position: int, *, whole: bool) -> float:
    began = time.perf_counter()
    async for line in visitor.lines(
        "removal/stream", **visitor.state, position=position, unit="sentence"
    ):
        if line.startswith(b"event: effect") and not whole:
            break
    return time.perf_counter() - began


async def inspector(bench: Bench, visitor: Visitor, url: str, size: int) -> int:
    warm, cold, removals = [], [], []
    for _ in range(5 if size < 1000 else 3):
        position = await fill_window(bench, visitor, size)
        warm.append(await visitor.timed("inspect", position=position))
        removals.append(await removal(visitor, position, whole=False))
        async with session(url) as http:  # A new reader of a shared copy has nothing cached.
            reader, share = (
                Visitor(http),
                re.findall(r"/s/(.*?)/", await visitor.post("shares/new"))[0],
            )
            await reader.arrive()
            page = await (await http.get(f"/s/{share}/")).text()
            reader.base, reader.state["shown"] = (
                f"/c/{share}/",
                re.findall(r'id="m(\d+)"', page)[-1],
            )
            cold.append(await reader.timed("inspect", position=position))
    report(
        f"Inspector at {size} tokens, median: cached; not cached; first removal",
        "; ".join(map(ms, (warm, cold, removals))),
    )
    return position


async def run(bench: Bench) -> None:
    with bench.site() as site:
        key = site.manage("create_api_key", "flood").split()[-1]
        async with (
            session(site.url) as one,
            session(site.url) as two,
            session(site.url, key) as api,
        ):
            visitor, curious = Visitor(one), Visitor(two)
            await visitor.arrive()
            await curious.arrive()

            async def flood() -> object:
                return await (
                    await api.post("/v1/completions", json={"prompt": bench.passage(1000)})
                ).read()

            async def other_models() -> None:
                for model in ("gpt2-medium", "SmolLM2-135M-Instruct"):
                    await api.post("/v1/completions", json={"model": model, "prompt": "Hello"})

            await responsiveness(bench, visitor)
            await pace(visitor, "A reply far past its window, panels open")
            await pace(visitor, "The same, beside 8 loops of 1,000-token prompts", *[flood] * 8)
            await inspector(bench, curious, site.url, 300)
            position = await inspector(bench, curious, site.url, 1024)
            await pace(
                visitor,
                "A reply beside constant inspection and removal at 1,024 tokens",
                lambda: removal(curious, position, whole=True),
                lambda: curious.timed("inspect", position=bench.random.randrange(1, position)),
            )
            await pace(visitor, "A reply while two other models load and answer", other_models)

"""Thirty people on the site's own HTML streams, typing with live preview between turns."""

import asyncio
import time
from itertools import pairwise

import psutil

from benchmarks.common import Bench, Visitor, ms, report, session

USERS, SECONDS, TYPING_SECONDS, PAUSE = 30, 75, 10, 0.12


async def type_out(bench: Bench, visitor: Visitor, text: str, previews: list[float]) -> None:
    """As the page does: a preview after each pause, one at a time, for the newest text."""
    gaps = [bench.random.lognormvariate(0, 0.6) for _ in text]
    wanted, draft = asyncio.Event(), ""

    async def preview() -> None:
        while await wanted.wait():
            wanted.clear()
            previews.append(await visitor.timed("preview", text=draft))

    previewing = asyncio.create_task(preview())
    wanted.set()  # The page also previews as soon as a reply ends.
    for length, gap in enumerate((g * TYPING_SECONDS / sum(gaps) for g in gaps), 1):
        await asyncio.sleep(min(gap, PAUSE))
        if gap > PAUSE:
            draft = text[:length]
            wanted.set()
            await asyncio.sleep(gap - PAUSE)
    if previewing.done():
        previewing.result()
    previewing.cancel()


async def run(bench: Bench) -> None:
    gaps, firsts, previews = list[float](), list[float](), list[float]()
    everyone = asyncio.Barrier(USERS)

    async def attend(url: str, earlier_turns: int) -> None:
        async with session(url) as http:
            visitor = Visitor(http)
            await visitor.arrive()
            for _ in range(earlier_turns):  # So that windows move throughout the lesson.
                await visitor.send(bench.question(), seconds_per_token=0)
            await everyone.wait()
            end = time.monotonic() + SECONDS
            await asyncio.sleep(bench.random.uniform(0, TYPING_SECONDS))
            while time.monotonic() < end:
                question = bench.question()
                await type_out(bench, visitor, question, previews)
                times = await visitor.send(question, seconds_per_token=0.2)
                firsts.extend(times[:1])
                gaps.extend(b - a for a, b in pairwise(times))

    with bench.site():
        pass
    began = time.perf_counter()
    with bench.site() as site:
        report("Second start to ready", f"{time.perf_counter() - began:.1f} s")
        process, peak = psutil.Process(site.process.pid), 0
        lesson = asyncio.gather(*(attend(site.url, i % 8) for i in range(USERS)))
        while not lesson.done():
            peak = max(peak, process.memory_info().rss)
            await asyncio.sleep(0.5)
        await lesson
    report(
        f"{USERS} users on the page, 95th percentile",
        f"gap {ms(gaps, 95)} ({len(gaps)} gaps), first token {ms(firsts, 95)} ({len(firsts)} "
        f"replies), preview {ms(previews, 95)} ({len(previews)} previews)",
    )
    report(f"Memory with {USERS} users, at its peak", f"{peak / 1e9:.2f} GB")

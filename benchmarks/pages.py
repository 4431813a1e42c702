"""Long conversations and long lists, at the usual size and at ten times it."""

import json
import shutil
import time
from typing import Any
from uuid import uuid4

from playwright.async_api import async_playwright

from benchmarks.common import Bench, ms, report
from benchmarks.latency import GREEDY
from tests.server import Client
from tests.texts import ENDLESS

FRAMES = """() => new Promise(done => {
    const gaps = []; let last = performance.now(); const end = last + 5000;
    const tick = now => {
        gaps.push(now - last); last = now; now < end ? requestAnimationFrame(tick) : done(gaps) };
    requestAnimationFrame(tick) })"""


def long_conversation(client: Client, turns: int) -> str:
    """One real turn with a 60-token reply, imported again and again as one branch."""
    seed = uuid4()
    settings: dict[str, Any] = GREEDY | {"max_new_tokens": 60, "seconds_per_token": 0}
    client.act(seed, "send", text=ENDLESS, **settings)
    client.settled(seed)
    export = client.get(f"/c/{seed}/export.json").json()
    messages = [
        export["messages"][i % 2] | {"id": i + 1, "parent_id": i or None} for i in range(2 * turns)
    ]
    data = json.dumps(export | {"messages": messages, "leaf_id": 2 * turns}, separators=(",", ":"))
    return (
        client.post("/import", files={"file": ("long.json", data)})
        .raise_for_status()
        .headers["HX-Redirect"]
    )


def median(client: Client, path: str) -> str:
    times = []
    for _ in range(9):
        began = time.perf_counter()
        client.get(path).raise_for_status()
        times.append(time.perf_counter() - began)
    return ms(times)


async def frames(client: Client, path: str) -> str:
    async with async_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        browser = await playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=quiet
        )
        page, url = await browser.new_page(), str(client.base_url)
        await page.context.add_cookies(
            [{"name": k, "value": v, "url": url} for k, v in client.cookies.items()]
        )
        await page.goto(url + path)
        for panel in await page.locator(".panel summary").all():
            await panel.click()
        await page.fill("#seconds_per_token", "0.2")
        await page.fill("#draft", ENDLESS)
        await page.press("#draft", "Enter")
        await page.wait_for_selector("[sse-connect] .g")
        gaps = [gap / 1000 for gap in await page.evaluate(FRAMES)]
    return f"frames take {ms(gaps, 95)} at the 95th percentile, {ms(gaps, 100)} at worst"


async def run(bench: Bench) -> None:
    with bench.site() as site:
        client = site.visitor()
        short, long, longest = (long_conversation(client, turns) for turns in (20, 200, 1000))
        report(
            "Open a conversation of 20; 200; 1,000 turns",
            "; ".join(median(client, p) for p in (short, long, longest)),
        )
        report("Streaming into 200 turns in Chromium, panels open", await frames(client, long))
        for _ in range(2000):
            client.open()
        paths = "/", "/conversations?offset=1960", "/conversations?q=nowhere"
        report(
            "2,000 conversations: first page; last page; search",
            "; ".join(median(client, p) for p in paths),
        )

"""The inputs, the site under test, and a client light enough to share its cores."""

import random
import re
import time
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any
from uuid import uuid4

import aiohttp
import numpy as np

from model_service.download import fetch
from model_service.library import DEFAULT_SOURCE, read_template
from model_service.template import Template
from tests.server import Server

TOPICS = """volcanoes, the Roman Empire, jazz, photosynthesis, inflation, chess, the Moon, vaccines,
democracy, sourdough bread, black holes, the printing press, coral reefs, electric cars, Mozart,
the stock market, earthquakes, machine learning, the Olympics, honey bees, the Nile, antibiotics,
Shakespeare, solar panels, the internet, glaciers, coffee, the Cold War, DNA, bridges"""
FORMS = (
    "What should I know about {}?",
    "Can you explain {} to a child of ten?",
    "Why do people care so much about {}?",
    "Give me one surprising fact about {}.",
    "Tell me about the history of {}, briefly.",
    "What is a common mistake about {}?",
)


@dataclass
class Bench:
    folder: Path
    random: random.Random
    prose: str
    llama_server: Path | None

    def site(self) -> Server:
        return Server(self.folder)

    def question(self) -> str:
        return self.random.choice(FORMS).format(self.random.choice(re.split(r",\s", TOPICS)))

    def passage(self, length: int) -> list[int]:
        ids = _encode(self.prose)
        start = self.random.randrange(len(ids))
        return [ids[(start + i) % len(ids)] for i in range(length)]


@cache
def template() -> Template:
    return read_template(fetch(DEFAULT_SOURCE))


@cache
def _encode(text: str) -> list[int]:
    return template().vocabulary.encode(text)


def report(work: str, measured: str) -> None:
    print(f"| {work} | {measured} |", flush=True)


def ms(seconds: Iterable[float], percentile: float = 50) -> str:
    return f"{np.percentile(list(seconds), percentile) * 1000:.0f} ms"


def session(url: str, key: str = "") -> aiohttp.ClientSession:
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    jar = aiohttp.CookieJar(unsafe=True)
    return aiohttp.ClientSession(url, headers=headers, cookie_jar=jar, raise_for_status=True)


class Visitor:
    """Makes the requests that the chat page makes."""

    def __init__(self, http: aiohttp.ClientSession) -> None:
        self.http, self.base = http, f"/c/{uuid4()}/"
        self.state: dict[str, Any] = {"model": "gpt2", "panels": "top-k perplexity", "shown": ""}

    async def arrive(self) -> None:
        async with self.http.get("/") as response:
            self.http.headers["X-CSRFToken"] = response.cookies["csrftoken"].value

    async def post(self, action: str, **form: Any) -> str:
        async with self.http.post(self.base + action, data=self.state | form) as response:
            return await response.text()

    async def timed(self, action: str, **form: Any) -> float:
        began = time.perf_counter()
        await self.post(action, **form)
        return time.perf_counter() - began

    async def send(self, text: str, **settings: Any) -> list[float]:
        """The seconds from pressing Send to each token."""
        began = time.perf_counter()
        page = await self.post("send", text=text, **settings)
        self.state["shown"] = re.findall(r'id="m(\d+)"', page)[-1]
        times = []
        async for line in self.lines(f"messages/{self.state['shown']}/stream"):
            times += [time.perf_counter() - began] * line.count(b"data-moment")
        return times

    async def lines(self, path: str, **query: Any) -> AsyncIterator[bytes]:
        async with self.http.get(self.base + path, params=query, read_bufsize=2**20) as response:
            async for line in response.content:
                yield line

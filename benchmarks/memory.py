"""Whether recalled facts reach the reply, and how long recall takes."""

import asyncio
import csv
import re
import time
from pathlib import Path
from uuid import uuid4

import psutil

from benchmarks.common import Bench, Visitor, ms, report, session
from benchmarks.latency import pace
from tests.server import Client, Server, wait_for

FILLER = 100  # Exchanges of two turns each.
CASES = (("gpt2", "turns"), ("SmolLM2-135M-Instruct", "turns"), ("gpt2", ""))

# Copies a document's rows until its collection has the wanted size.
GROW = """
from memory.models import Document, Passage
first = Document.objects.first()
rows, held = list(first.passages.all()), sum(Document.objects.values_list("size", flat=True))
for start in range(held, {size}, len(rows)):
    part = rows[: {size} - start]
    copy = Document.objects.create(collection=first.collection, state="done")
    for row in part:
        row.pk, row.document = None, copy
    Passage.objects.bulk_create(part)
    Document.objects.filter(pk=copy.pk).update(size=len(part), embedded=len(part))
"""


async def facts(bench: Bench) -> None:
    """Each question is a branch from the end of one long conversation that holds every fact."""
    with Path(__file__).with_name("facts.tsv").open(newline="") as file:
        cases = list(csv.DictReader(file, delimiter="\t"))
    said = [case["fact"] for case in cases] + [bench.question() for _ in range(FILLER)]
    bench.random.shuffle(said)
    with bench.site() as site:
        client, chat = site.visitor(), uuid4()
        for text in [*said, *(bench.question() for _ in range(15))]:
            client.act(chat, "send", text=text, max_new_tokens=20, seconds_per_token=0)
            client.settled(chat)
        last = client.messages(chat)[-2]["id"]

        def ask(question: str, model: str, memory: str) -> tuple[str, str]:
            form = {"model": model, "memory": memory, "max_new_tokens": 60}
            client.act(chat, f"messages/{last}/edit", edited=question, **form)
            reply, before = client.settled(chat), client.messages(chat)[-3]
            return before["text"] * (before["role"] == "notes"), reply["text"]

        for model, memory in CASES:
            wait_for(
                lambda m=model: "data-ready" in client.get(f"/models/status?model={m}").text, 600
            )
            results = [(case, *ask(case["question"], model, memory)) for case in cases]
            recalled = sum(case["fact"] in notes for case, notes, _ in results)
            right = sum(bool(re.search(rf"\b({c['answer']})", r, re.I)) for c, _, r in results)
            report(
                f"{len(cases)} facts, {model}, memory {'on' if memory else 'off'}",
                f"{right / len(cases):.0%} of replies hold the answer ({recalled} facts quoted)",
            )
        others = ["What is the capital of Peru?", "How do magnets work?", "Write a poem.", "Hello!"]
        others += ["What is my bicycle called?", "Who won the World Cup?", "Is Pluto a planet?"]
        quoted = sum(bool(ask(question, "gpt2", "turns")[0]) for question in others)
        report("Messages with nothing to recall", f"{quoted} of {len(others)} got notes")


async def speed(bench: Bench) -> None:
    with bench.site() as site:
        client = site.visitor()
        url = client.post("/memory/new", data={"name": "Prose"}).headers["HX-Redirect"]
        began = time.perf_counter()
        client.post(f"{url}add", files={"files": ("prose.txt", bench.prose)}).raise_for_status()
        wait_for(lambda: not time.sleep(1) and "every 2s" not in client.get(url).text, 900)
        report("Upload the prose, to a learned space", f"{time.perf_counter() - began:.0f} s")
        for size in (30_000, 400_000):
            site.manage("shell", "-c", GROW.format(size=size))
            _time_recall(bench, site, client, url.split("/")[2], size)
            if size == 30_000:
                await _beside_memory(bench, site, client, url)


async def _beside_memory(bench: Bench, site: Server, client: Client, url: str) -> None:
    async with session(site.url) as http:
        visitor = Visitor(http)
        await visitor.arrive()

        async def search() -> None:
            await asyncio.to_thread(client.get, f"{url}search", params={"q": bench.question()})

        await pace(visitor, "A reply beside constant recall", search)
        client.post(f"{url}lab/start", data={"method": "standard"}).raise_for_status()
        wait_for(lambda: "epoch" in client.get(f"{url}lab/").text, 300)
        await pace(visitor, "A reply beside a lab run")
        client.post("/memory/runs/1/delete").raise_for_status()
        await asyncio.sleep(10)


def _time_recall(bench: Bench, site: Server, client: Client, collection: str, size: int) -> None:
    def send() -> float:
        chat, began = uuid4(), time.perf_counter()
        client.act(chat, "send", text=bench.question(), memory=collection, max_new_tokens=1)
        seconds = time.perf_counter() - began
        client.settled(chat)
        return seconds

    process = psutil.Process(site.process.pid)
    before, first = process.memory_info().rss, send()
    times = [send() for _ in range(30)]
    report(
        f"Send with recall among {size:,} passages: median; worst of 30; first",
        f"{ms(times)}; {ms(times, 100)}; {first:.1f} s. "
        f"The server grew by {(process.memory_info().rss - before) / 1e6:.0f} MB.",
    )

import json
import os
import random
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from statistics import median
from uuid import uuid4

import psutil

from benchmarks.common import Bench
from tests.server import Server

USERS, SECONDS = 30, 60 * float(os.environ.get("SOAK_MINUTES", 20))


def attend(site, number, end, previews):
    """Sends, reloads in mid-reply, and sometimes stops. Returns the replies and tokens it saw."""
    chance, client, replies, tokens = random.Random(number), site.visitor(), 0, 0
    bench, conversation = Bench(site.data_dir, chance, "", None), uuid4()
    while time.monotonic() < end:
        time.sleep(chance.uniform(2, 12))
        conversation = uuid4() if chance.random() < 0.1 else conversation
        client.act(
            conversation, "send", text=bench.question(), temperature=0.8, panels="perplexity"
        )
        reply = client.messages(conversation)[-1]["id"]
        url, seen = f"/api/messages/{reply}/stream", []
        while not seen or seen[-1][0] != "done":
            events = client.events(url, **{"Last-Event-ID": str(len(seen) - 1)} if seen else {})
            seen += islice(events, chance.randint(5, 60))
            events.close()
            client.get(f"/c/{conversation}/").raise_for_status()
            if chance.random() < 0.2:
                client.act(conversation, "stop")
        stored = client.messages(conversation)[-1]
        live = [json.loads(data) for _, data in seen[:-1]]
        assert stored["status"] in ("done", "stopped")
        assert live == client.tokens(url)
        assert "".join(token["text"] for token in live) == stored["text"]
        form = {"text": bench.question(), "shown": reply, "panels": "top-k"}
        previews.append(client.act(conversation, "preview", **form).elapsed.total_seconds())
        replies, tokens = replies + 1, tokens + len(live)
    return replies, tokens


def test_a_soak_loses_nothing_and_memory_stays_flat(tmp_path):
    with Server(tmp_path) as site, ThreadPoolExecutor(USERS) as pool:
        end, process, sizes = time.monotonic() + SECONDS, psutil.Process(site.process.pid), []
        previews = []
        people = [pool.submit(attend, site, number, end, previews) for number in range(USERS)]
        while time.monotonic() < end:
            sizes.append(process.memory_info().rss / 1e6)
            time.sleep(2)
        replies, tokens = map(sum, zip(*(person.result() for person in people), strict=True))
    quarters = [median(sizes[len(sizes) * i // 4 : len(sizes) * (i + 1) // 4]) for i in range(4)]
    print(f"{replies} replies, {tokens} tokens. MB by quarter: {[round(q) for q in quarters]}")
    print(f"The slowest preview took {max(previews):.1f} s")
    assert quarters[3] < quarters[1] * 1.05  # The caches fill in the first.
    assert not {"ERROR", "WARNING"} & {*site.log.read_text().split()}

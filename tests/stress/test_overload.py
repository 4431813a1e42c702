import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median
from threading import Barrier
from uuid import uuid4

from benchmarks.common import TOPICS
from tests.server import Server

USERS, TURNS = 150, 2


def press_on(site, number, everyone):
    """Sends again as soon as it may. Returns each reply's wait, and how often it was refused."""
    client, conversation, waits, refusals = site.visitor(), uuid4(), [], 0
    topics = TOPICS.split(",")
    everyone.wait()
    while len(waits) < TURNS:
        text = f"Tell me about{topics[(number + len(waits)) % len(topics)]}. " * (1 + number % 4)
        began, sent = time.monotonic(), client.post(f"/c/{conversation}/send", data={"text": text})
        if sent.status_code in (429, 503):
            refusals += 1
            time.sleep(int(sent.headers["Retry-After"]))
            continue
        sent.raise_for_status()
        reply = client.messages(conversation)[-1]["id"]
        events = client.events(f"/c/{conversation}/messages/{reply}/stream")
        is_placed = False
        for name, data in events:
            is_placed |= name == "queue"
            if data and name != "queue":
                break
        waits.append((time.monotonic() - began, is_placed))
        list(events)
        assert client.messages(conversation)[-1]["status"] == "done"
    return waits, refusals


def test_five_classes_at_once_are_queued_or_refused_and_all_are_served(tmp_path):
    everyone = Barrier(USERS)
    with Server(tmp_path) as site, ThreadPoolExecutor(USERS) as pool:
        began = time.monotonic()
        results = list(pool.map(lambda number: press_on(site, number, everyone), range(USERS)))
        took = time.monotonic() - began
    waits, placed = zip(*(pair for own, _ in results for pair in own), strict=True)
    refusals = sum(count for _, count in results)
    print(
        f"{len(waits)} replies in {took:.0f} s, {sum(placed)} shown a place, {refusals} refusals. "
        f"First token: {median(waits):.1f} s median, {max(waits):.1f} s at worst"
    )
    assert refusals
    assert any(placed)
    assert max(waits) < 3 * median(waits)  # Nobody is passed over again and again.
    assert not {"ERROR", "WARNING"} & {*site.log.read_text().split()}

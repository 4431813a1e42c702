import json
import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx

from tests.server import Server, wait_for
from tests.texts import ENDLESS

KILLS, USERS = 20, 12
SONG = {"temperature": 0, "repetition_penalty": 1, "seconds_per_token": 0.1}


def chat(client, conversation, accepted, seen):
    """Until the server dies. `seen` gets each reply's tokens, with when they arrived."""
    with suppress(httpx.TransportError):
        while True:
            sent = client.say(conversation, ENDLESS)
            accepted.append(sent["id"])
            for name, data in client.events(sent["stream_url"]):
                if name == "token":
                    token = json.loads(data)["token_id"]
                    seen.setdefault(sent["id"], []).append((time.monotonic(), token))


def test_twenty_kills_under_load(tmp_path):
    site, chance, worst, continued = Server(tmp_path).start(), random.Random(0), 0, 0
    clients = [site.visitor() for _ in range(USERS)]
    chats = [client.open(**SONG, max_new_tokens=10 + 3 * i) for i, client in enumerate(clients)]
    accepted = [[] for _ in clients]
    try:
        for _ in range(KILLS):
            seen = [{} for _ in clients]
            with ThreadPoolExecutor(USERS) as pool:
                running = pool.map(chat, clients, chats, accepted, seen)
                try:
                    wait_for(lambda seen=seen: all(seen), 60)
                    time.sleep(chance.uniform(0.5, 3))
                finally:  # Or the clients would chat for ever.
                    killed = time.monotonic()
                    site.kill()
                list(running)
            site.start()
            for client, conversation, ids, replies in zip(
                clients, chats, accepted, seen, strict=True
            ):
                last, messages = client.settled(conversation), client.messages(conversation)
                assert {*ids} <= {message["id"] for message in messages}
                assert [m["text"] for m in messages[::2]] == [ENDLESS] * (len(messages) // 2)
                for reply, tokens in replies.items():
                    stored = [t["token_id"] for t in client.tokens(f"/api/messages/{reply}/stream")]
                    assert stored[: len(tokens)] == [token for _, token in tokens[: len(stored)]]
                    worst = max([worst, *(killed - at for at, _ in tokens[len(stored) :])])
                if last["status"] == "interrupted":
                    url = f"/api/messages/{last['id']}/stream"
                    before = len(client.tokens(url))
                    client.act(conversation, f"messages/{last['id']}/continue")
                    events = client.events(
                        url, **{"Last-Event-ID": str(before - 1)} if before else {}
                    )
                    name, data = next(events)  # The model may have had nothing to add.
                    assert name == "token" or json.loads(data)["status"] == "done"
                    events.close()
                    client.act(conversation, "stop")
                    continued += 1
    finally:
        site.stop()
    print(f"{sum(map(len, accepted))} accepted, {continued} continued, {worst:.2f} s lost at most")
    assert worst <= 1
    assert continued > KILLS
    assert "Traceback" not in site.log.read_text()

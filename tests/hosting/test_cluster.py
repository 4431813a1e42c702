"""Two nodes on PostgreSQL and Redis behind nginx, holding data that was moved from SQLite."""

import ssl
import tempfile
import time
from contextlib import ExitStack
from itertools import islice
from types import SimpleNamespace
from uuid import uuid4

import pytest

from tests.hosting.services import Nginx, Postgres, Redis
from tests.memory.test_chat import FACT, QUESTION, notes_for, say
from tests.server import Client, Server, wait_for
from tests.site.test_replies import sing, text_of
from tests.site.test_steps_api import check_bad_input
from tests.texts import ENDLESS

ENV = {"CHARLESGPT_BEHIND_HTTPS": "1", "CHARLESGPT_GUEST_REPLIES": "2"}


@pytest.fixture(scope="module")
def cluster(server, tmp_path_factory):
    folder, mover = tmp_path_factory.mktemp("cluster"), server.visitor()
    chat = uuid4()
    say(mover, chat, FACT)
    assert notes_for(mover, QUESTION, "conversations")
    server.manage("backup", folder / "site.zip")
    with ExitStack() as stack:
        postgres = stack.enter_context(Postgres(stack.enter_context(tempfile.TemporaryDirectory())))
        redis = stack.enter_context(Redis())
        nodes = [
            Server(folder, DATABASE_URL=postgres.url, REDIS_URL=redis.url, **ENV) for _ in "12"
        ]
        nodes[0].manage("restore", folder / "site.zip")
        for node in nodes:
            stack.callback(node.launch().stop)
        for node in nodes:
            node.wait()
        nginx = stack.enter_context(Nginx(folder, nodes))
        yield SimpleNamespace(**locals())


def through_nginx(cluster):
    context = ssl.create_default_context(cafile=cluster.nginx.certificate)
    client = Client(base_url=cluster.nginx.url, verify=context, timeout=60)
    client.get("/accounts/login/").raise_for_status()
    client.headers.update({"X-CSRFToken": client.cookies["csrftoken"], "Origin": cluster.nginx.url})
    return client


def on(node, person):
    """The same person, as nginx would pass them to this node."""
    headers = {
        "Cookie": "; ".join(f"{name}={value}" for name, value in person.cookies.items()),
        "X-CSRFToken": person.headers["X-CSRFToken"],
        "X-Forwarded-Proto": "https",
        "Origin": node.url.replace("http", "https"),
    }
    return Client(base_url=node.url, headers=headers, timeout=60)


@pytest.fixture
def person(cluster):
    client = through_nginx(cluster)
    say(client, uuid4(), FACT)
    return client


@pytest.fixture
def sides(cluster, person):
    return [on(node, person) for node in cluster.nodes]


def begin(client, **settings):
    conversation, reply = sing(
        client, **{"max_new_tokens": 500, "seconds_per_token": 0.1} | settings
    )
    return conversation, f"/api/messages/{reply}/stream"


def test_a_backup_moves_sqlite_to_postgresql_with_its_sessions(cluster):
    moved, path = on(cluster.nodes[0], cluster.mover), f"/c/{cluster.chat}/export.json"
    assert moved.get(path).json() == cluster.mover.get(path).json()
    assert notes_for(moved, QUESTION, "conversations") == FACT


def test_the_documented_set_up_is_secure(cluster, person):
    assert "no issues" in cluster.nodes[0].manage("check", "--deploy", "--fail-level", "WARNING")
    assert all(cookie.secure for cookie in person.cookies.jar)
    assert "Strict-Transport-Security" in person.get("/").headers
    assert person.get("/metrics").status_code == 403


def test_bad_input_is_refused_on_postgresql_too(sides):
    check_bad_input(sides[0])


def test_streams_sliders_and_stop_cross_nodes(person, sides):
    here, there = sides
    conversation, url = begin(here)
    events = there.events(url)
    assert len(list(islice(person.events(url), 3))) == 3
    there.act(conversation, "settings", max_context_tokens=30)
    assert any('"context_tokens": 30' in data for _, data in islice(events, 60))
    there.act(conversation, "stop")
    assert list(events)[-1][0] == "done"
    stopped = here.messages(conversation)[-1]
    assert (stopped["status"], stopped["text"]) == ("stopped", text_of(there.tokens(url)))


def test_quotas_are_shared(sides):
    begun = [begin(side)[0] for side in sides]
    for side in sides:
        assert side.post(f"/c/{uuid4()}/send", data={"text": ENDLESS}).status_code == 429
    for conversation in begun:
        side.act(conversation, "stop")
    wait_for(lambda: time.time() % 600 < 595)  # Downloads are counted by the ten minutes.
    tries = [sides[i % 2].post("/accounts/data/download").status_code for i in range(11)]
    assert tries == [200] * 10 + [429]


def test_memory_and_jobs_cross_nodes(sides):
    here, there = sides
    url = here.post("/memory/new", data={"name": "Keys"}).headers["HX-Redirect"]
    here.post(f"{url}add", data={"text": "The spare key is under the mat."})
    wait_for(lambda: "1 passage<" in there.get(url).text, 120)
    for side in sides:
        assert "mat" in notes_for(side, "Where is the spare key?", url.split("/")[2])
    here.post(f"{url}delete")
    assert not notes_for(there, "Where is the spare key?", url.split("/")[2])


def test_without_redis_replies_go_on_and_service_returns(cluster, sides):
    here, there = sides
    cluster.redis.stop()
    try:
        assert "Redis cannot be reached" in here.get("/healthz").text
        assert len(there.tokens(begin(here, max_new_tokens=4)[1])) == 4
    finally:
        cluster.redis.start()
    wait_for(lambda: all(node.health() == 200 for node in cluster.nodes))
    conversation, url = begin(here)
    events = there.events(url)
    next(events)
    there.act(conversation, "settings", max_context_tokens=30)
    assert any('"context_tokens": 30' in data for _, data in islice(events, 60))
    there.act(conversation, "stop")


def test_a_lost_database_is_named_and_loses_no_token(cluster, sides):
    here = sides[0]
    conversation, url = begin(here, max_new_tokens=20)
    events = here.events(url)
    next(events)
    cluster.postgres.stop()
    try:
        refused = here.post(f"/c/{uuid4()}/send", data={"text": "Hi"})
        assert (refused.status_code, refused.headers["Retry-After"]) == (503, "5")
        assert "database cannot be reached" in refused.text
        assert len(list(islice(events, 19))) == 19
    finally:
        cluster.postgres.start()
    assert [name for name, _ in events] == ["done"]
    assert (here.settled(conversation)["status"], len(here.tokens(url))) == ("done", 20)


def test_a_killed_node_interrupts_only_its_own_replies(cluster, person, sides):
    (doomed, url), (spared, _) = (begin(side, seconds_per_token=0.5) for side in sides)
    list(islice(sides[1].events(url), 3))
    cluster.nodes[0].kill()
    assert person.settled(doomed)["status"] == "interrupted"
    cluster.nodes[0].start()
    assert sides[0].messages(spared)[-1]["status"] == "generating"
    person.act(doomed, f"messages/{url.split('/')[3]}/continue")
    assert person.messages(doomed)[-1]["status"] in ("queued", "generating")

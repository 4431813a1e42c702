"""A site with tight limits, which is then given a full disk and a SIGTERM."""

import json
import resource
import socket
import time
from contextlib import ExitStack
from itertools import islice
from uuid import uuid4

import pytest

from tests.people import PASSWORD, sign_in, write
from tests.server import Server, wait_for
from tests.site.test_replies import sing

LIMITS = {
    "GUEST_MESSAGE_CHARS": 500,
    "GUEST_UPLOAD_MB": 2,
    "MEMBER_UPLOAD_MB": 2,
    "GUEST_STORED_MB": 1,
    "GUEST_STREAMS": 3,
    "GUEST_REPLIES": 2,
    "GUEST_JOBS": 0,
    "MEMBER_REQUESTS_PER_MINUTE": 40,
    "NODE_REPLIES": 12,
    "GUESTS_PER_HOUR": 30,
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    env = {f"CHARLESGPT_{name}": str(value) for name, value in LIMITS.items()}
    with Server(tmp_path_factory.mktemp("limits"), **env) as running:
        yield running


@pytest.fixture
def guest(site):
    return site.visitor()


def send(client, text="Hi", **form):
    return client.post(f"/c/{uuid4()}/send", data={"text": text, "max_new_tokens": 1} | form)


def long_song(client):
    return sing(client, max_new_tokens=100, seconds_per_token=1)


def test_sizes_are_refused_with_their_limit(guest):
    assert "the limit is 500" in send(guest, "a" * 501).text
    assert "2 MB at most" in guest.post("/import", files={"file": b" " * 2_100_000}).text
    url = guest.post("/memory/new", data={"name": "Files"}).headers["HX-Redirect"]
    assert guest.post(f"{url}add", data={"text": "Hello"}).status_code == 429


@pytest.mark.parametrize("framing", ["Content-Length: 9000000000", "Transfer-Encoding: chunked"])
def test_an_oversized_body_is_refused_before_it_ends(site, framing):
    with socket.create_connection(("127.0.0.1", site.port), timeout=10) as connection:
        head = f"POST /import HTTP/1.1\r\nHost: localhost\r\n{framing}\r\n"
        connection.sendall(f"{head}Content-Type: multipart/form-data\r\n\r\n".encode())
        if "chunked" in framing:
            connection.sendall(b"fffffff\r\n" + b"x" * 3_100_000)
        assert connection.recv(999).startswith(b"HTTP/1.1 413")


def test_stored_data_is_limited_until_something_is_deleted(guest):
    first = write(guest, "Hi")
    export = guest.get(f"/c/{first}/export.json").json()
    export["messages"][0]["text"] = "word " * 30_000
    copy = guest.post("/import", files={"file": json.dumps(export)}).headers["HX-Redirect"]
    refused = guest.post("/import", files={"file": json.dumps(export)})
    assert (refused.status_code, "past 1 MB" in refused.text) == (413, True)
    guest.post(f"{copy}delete")
    assert guest.post("/import", files={"file": json.dumps(export)}).status_code == 200


def test_streams_are_limited_and_closing_one_frees_its_place(site, guest):
    conversation, reply = long_song(guest)
    with ExitStack() as stack:
        for _ in range(3):
            stack.enter_context(guest.stream("GET", f"/api/messages/{reply}/stream"))
        assert guest.get("/").status_code == 429
        assert site.visitor().get("/").status_code == 200
    wait_for(lambda: guest.get("/").status_code == 200)
    guest.act(conversation, "stop")


def test_a_busy_node_keeps_places_for_people_with_no_reply(site, guest):
    others = [site.visitor(), site.visitor()]
    site.manage("shell", "-c", f"User.objects.create_user('stranger', password={PASSWORD!r})")
    sign_in(stranger := site.visitor(), "login", "stranger")
    songs = [(client, long_song(client)[0]) for client in (guest, guest, others[0])]
    assert send(guest).status_code == 429
    refused = send(others[0])
    assert (refused.status_code, refused.headers["Retry-After"]) == (503, "5")
    newcomers = [site.visitor() for _ in range(3)]
    songs += [(client, long_song(client)[0]) for client in newcomers]
    for _ in range(LIMITS["GUESTS_PER_HOUR"]):  # Trying again does not count as more guests.
        assert send(others[1]).status_code == 503  # Their address now has half of the places.
    assert send(stranger).status_code == 200
    for client, conversation in songs:
        client.act(conversation, "stop")


def test_a_class_behind_one_address_works_beside_a_script(site):
    script = site.new_client("script")
    refused = wait_for(lambda: (r := script.get("/v1/models")).is_error and r)
    assert refused.json()["error"]["type"] == "rate_limit_error"
    assert 0 < int(refused.headers["Retry-After"]) <= 60
    for number in range(30):
        student = site.visitor()
        assert sign_in(student, "signup", f"student{number}").status_code == 302
        assert send(student).status_code == 200


def test_a_full_disk_is_named_and_service_returns(site, guest):
    """No file of the server's may grow, which is how a full disk looks to it."""
    conversation, reply = sing(guest, max_new_tokens=12, seconds_per_token=0.1)
    events = guest.events(f"/api/messages/{reply}/stream")
    next(events)
    resource.prlimit(site.process.pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
    try:
        refused = send(guest)
        assert (refused.status_code, "no room on its disk" in refused.text) == (503, True)
        list(islice(events, 11))
    finally:
        resource.prlimit(site.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    assert guest.settled(conversation)["status"] == "done"
    assert len(guest.tokens(f"/api/messages/{reply}/stream")) == 12
    assert send(guest).status_code == 200


def test_guests_are_made_slowly_and_sigterm_saves_every_token(site, guest):
    conversation, reply = long_song(guest)
    assert "Too many guests" in wait_for(lambda: (r := send(site.visitor())).is_error and r.text)
    seen = [
        json.loads(data)["text"]
        for _, data in islice(guest.events(f"/api/messages/{reply}/stream"), 3)
    ]
    began = time.monotonic()
    site.stop()
    assert (site.process.returncode, time.monotonic() - began < 5) == (0, True)
    query = f"m = Message.objects.get(pk={reply}); print(m.status + m.text)"
    assert "interrupted" + "".join(seen) in site.manage("shell", "-c", query)
    assert str(conversation) not in site.log.read_text()

"""Starting, dying, and running on other databases. Each test has servers of its own."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from itertools import islice
from pathlib import Path

import httpx
import pytest

from tests.server import ROOT, Server, free_port, wait_for
from tests.site.test_replies import sing, text_of
from tests.site.test_steps_api import check_bad_input


def test_a_failed_download_says_what_to_do(tmp_path):
    server = Server(tmp_path, HF_HUB_CACHE=str(tmp_path / "empty"), HF_HUB_OFFLINE="1").start(503)
    try:
        wait_for(lambda: "could not be downloaded" in httpx.get(server.url).text)
        assert "can reach huggingface.co" in httpx.get(server.url).text
        assert server.health() == 503
    finally:
        server.stop()


def test_a_busy_port_is_named(server):
    command = [*server.program, "serve", "--port", str(server.port)]
    result = subprocess.run(command, env=server.env, capture_output=True, text=True, timeout=60)
    assert (result.returncode, "Choose another with --port" in result.stderr) == (1, True)


def test_migrations_match_the_models(server):
    assert "No changes" in server.manage("makemigrations", "--check", "--dry-run")


def test_the_installed_wheel_answers_offline(tmp_path, gpt2):
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps"]
    subprocess.run([*pip, "--target", tmp_path / "site", ROOT], check=True, capture_output=True)
    program = [str(tmp_path / "site" / "bin" / "charlesgpt")]
    with Server(tmp_path, program, PYTHONPATH=str(tmp_path / "site"), HF_HUB_OFFLINE="1") as server:
        client = server.new_client("installer")
        assert client.ask(client.open(), "What is Python?")[1]
        for path in ("/", "/static/js/chat.js", "/models/map?model=gpt2"):
            assert client.get(path).status_code == 200


def test_the_worker_takes_up_a_job_that_a_restart_cut_short(tmp_path):
    """The job is for a map that does not exist, so that it ends at once."""
    server = Server(tmp_path)
    server.manage("migrate")
    jobs = "from django_tasks_db.models import DBTaskResult as Job; from chat.maps import build; "
    name = f"{socket.gethostname()[:50]}-{server.port}"
    server.manage("shell", "-c", f"{jobs}build.enqueue(0); Job.objects.get().claim({name!r})")
    with server:
        query = f"{jobs}print(Job.objects.get().exception_class_path)"
        wait_for(lambda: "BuiltMap.DoesNotExist" in server.manage("shell", "-c", query), 90)


def require(program):
    if not program and os.environ.get("CI"):
        pytest.fail("PostgreSQL and Redis must be installed in CI.")
    return program or pytest.skip("PostgreSQL or Redis is not installed.")


@pytest.fixture
def services():
    """The environment for nodes that share a fresh PostgreSQL and Redis."""
    initdb = require(max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None))
    redis = require(shutil.which("redis-server"))
    user = "postgres" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
    ports = [str(free_port()), str(free_port())]
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        options = {"user": user, "cwd": folder, "stdout": subprocess.DEVNULL, "check": True}
        subprocess.run(
            [initdb, "-D", "data", "-U", "site", "-E", "UTF8", "-A", "trust", "--no-sync"],
            **options,
        )
        control = [initdb.with_name("pg_ctl"), "-D", "data", "-w"]
        subprocess.run(
            [*control, "-o", f"-p {ports[0]} -k {folder} -h 127.0.0.1", "start"], **options
        )
        broker = subprocess.Popen(
            [redis, "--port", ports[1], "--bind", "127.0.0.1", "--save", ""],
            stdout=subprocess.DEVNULL,
        )
        try:
            yield {
                "DATABASE_URL": f"postgres://site@127.0.0.1:{ports[0]}/postgres",
                "REDIS_URL": f"redis://127.0.0.1:{ports[1]}",
            }
        finally:
            broker.terminate()
            subprocess.run([*control, "-m", "immediate", "stop"], **options)


def test_two_nodes_on_postgresql_and_redis(tmp_path, services):
    with Server(tmp_path, **services) as one, Server(tmp_path, **services) as two:
        check_bad_input(one.new_client("tester"))
        here, there = one.visitor(), two.visitor()
        conversation, reply = sing(here, max_new_tokens=200, seconds_per_token=0.1)
        there.cookies, there.headers = here.cookies, here.headers
        url = f"/api/messages/{reply}/stream"
        events = there.events(url)
        list(islice(events, 3))
        there.act(conversation, "settings", max_context_tokens=30)
        assert any('"context_tokens": 30' in data for _, data in islice(events, 30))
        there.act(conversation, "stop")
        assert list(events)[-1][0] == "done"
        stopped = here.messages(conversation)[-1]
        assert (stopped["status"], stopped["text"]) == ("stopped", text_of(there.tokens(url)))

        conversation, reply = sing(here, max_new_tokens=200)
        list(islice(there.events(f"/api/messages/{reply}/stream"), 3))
        one.stop()
        assert there.messages(conversation)[-1]["status"] == "interrupted"
        there.act(conversation, "delete")

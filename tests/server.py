"""The real site in a process of its own, and a person's way of talking to it."""

import json
import os
import re
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx

ROOT = Path(__file__).parent.parent


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "It did not happen in time."
        time.sleep(0.03)
    return result


class Server:
    def __init__(self, data_dir, program=(sys.executable, str(ROOT / "manage.py")), **env):
        self.port, self.program, self.data_dir = free_port(), program, Path(data_dir)
        self.url = f"http://127.0.0.1:{self.port}"
        self.env = os.environ | {"CHARLESGPT_DATA_DIR": str(data_dir)} | env
        self.env.pop("DJANGO_ALLOW_ASYNC_UNSAFE", None)  # Only the tests' own process needs it.
        self.log = self.data_dir / f"{self.port}.log"

    def launch(self):
        with self.log.open("a") as log:
            command = [*self.program, "serve", "--port", str(self.port)]
            self.process = subprocess.Popen(
                command, env=self.env, cwd=self.data_dir, stdout=log, stderr=log
            )
        return self

    def start(self, until=200):
        return self.launch().wait(until)

    def wait(self, until=200):
        wait_for(lambda: self.health() == until, 600)
        return self

    def health(self):
        assert self.process.poll() is None, self.log.read_text()
        try:
            return httpx.get(f"{self.url}/healthz", timeout=60).status_code
        except httpx.TransportError:
            return None

    def stop(self):
        self.process.terminate()
        self.process.wait(20)

    def kill(self):
        self.process.kill()
        self.process.wait()

    __enter__ = start

    def __exit__(self, *_):
        self.stop()

    def manage(self, *args):
        return subprocess.check_output([*self.program, *args], env=self.env, text=True)

    def client(self, key):
        return Client(base_url=self.url, headers={"Authorization": f"Bearer {key}"}, timeout=120)

    def new_client(self, name):
        return self.client(self.manage("create_api_key", name).splitlines()[-1])

    def visitor(self):
        """A browser's session, without the browser."""
        client = Client(base_url=self.url, timeout=120)
        client.get("/accounts/login/")
        client.headers["X-CSRFToken"] = client.cookies["csrftoken"]
        return client


class Client(httpx.Client):
    def call(self, path, **body):
        return self.post(path, json=body).raise_for_status().json()

    def open(self, **settings):
        return self.call("/api/conversations", **{"seconds_per_token": 0} | settings)["id"]

    def say(self, conversation, text):
        return self.call(f"/api/conversations/{conversation}/messages", text=text)

    def ask(self, conversation, text):
        """The reply's id and token events, once it has ended."""
        sent = self.say(conversation, text)
        return sent["id"], self.tokens(sent["stream_url"])

    def messages(self, conversation):
        return self.get(f"/api/conversations/{conversation}").raise_for_status().json()["messages"]

    def events(self, path, **headers):
        """(name, data) for each server-sent event."""
        with self.stream("GET", path, headers=headers) as response:
            response.raise_for_status()
            buffer = ""
            for chunk in response.iter_text():
                *blocks, buffer = (buffer + chunk).split("\n\n")
                for block in blocks:
                    if name := re.search(r"^event: (.*)", block, re.M):
                        yield name[1], "\n".join(re.findall(r"^data: ([^\r\n]*)", block, re.M))

    def tokens(self, path, **headers):
        *tokens, last = self.events(path, **headers)
        assert last[0] == "done"
        return [json.loads(data) for _, data in tokens]

    def act(self, conversation, action, **form):
        return self.post(f"/c/{conversation}/{action}", data=form).raise_for_status()

    def settled(self, conversation):
        """The last message, once it is no longer being written."""
        wait_for(lambda: self.messages(conversation)[-1]["status"] not in ("queued", "generating"))
        return self.messages(conversation)[-1]

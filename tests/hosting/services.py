"""Real PostgreSQL, Redis and nginx, each on a free local port."""

import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from tests.server import ROOT, free_port, wait_for


def require(program):
    if not program and os.environ.get("CI"):
        pytest.fail("PostgreSQL, Redis and nginx must be installed in CI.")
    return program or pytest.skip("PostgreSQL, Redis or nginx is not installed.")


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Service:
    def start(self):
        self.process = subprocess.Popen(self.command, stdout=subprocess.DEVNULL)
        wait_for(lambda: is_listening(self.port))
        return self

    def stop(self, *_):
        self.process.terminate()
        self.process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()


class Redis(Service):
    def __init__(self):
        self.port, program = free_port(), require(shutil.which("redis-server"))
        self.command = [program, "--port", str(self.port), "--bind", "127.0.0.1", "--save", ""]
        self.url = f"redis://127.0.0.1:{self.port}"


class Postgres(Service):
    def __init__(self, folder):
        initdb = require(max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None))
        user = "postgres" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
        if user:
            shutil.chown(folder, user)
        self.port, self.folder = free_port(), folder
        self.url = f"postgres://site@127.0.0.1:{self.port}/postgres"
        self.options = {"user": user, "cwd": folder, "stdout": subprocess.DEVNULL, "check": True}
        self.control = [initdb.with_name("pg_ctl"), "-D", "data", "-w"]
        flags = ["-D", "data", "-U", "site", "-E", "UTF8", "-A", "trust", "--no-sync"]
        subprocess.run([initdb, *flags], **self.options)

    def start(self):
        flags = f"-p {self.port} -k {self.folder} -h 127.0.0.1"
        subprocess.run([*self.control, "-o", flags, "start"], **self.options)
        return self

    def stop(self):
        subprocess.run([*self.control, "-m", "fast", "stop"], **self.options)


class Nginx(Service):
    """The shipped file, with only its addresses and certificate changed."""

    def __init__(self, folder, nodes):
        program = require(shutil.which("nginx", path="/usr/sbin"))
        self.port, self.certificate = free_port(), folder / "fullchain.pem"
        self.url = f"https://127.0.0.1:{self.port}"
        request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=tests"
        files = "-addext subjectAltName=IP:127.0.0.1 -keyout privkey.pem -out fullchain.pem"
        subprocess.run(f"{request} {files}".split(), cwd=folder, check=True, capture_output=True)
        site = (ROOT / "deploy/nginx.conf").read_text()
        for old, new in {
            ":8001 ": f":{nodes[0].port} ",
            ":8002 ": f":{nodes[1].port} ",
            "listen 80": f"listen 127.0.0.1:{free_port()}",
            "listen 443": f"listen 127.0.0.1:{self.port}",
            "/etc/letsencrypt/live/chat.example.org": str(folder),
        }.items():
            site = site.replace(old, new)
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        paths = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
        (folder / "nginx.conf").write_text(
            f"daemon off; master_process off; pid {folder}/pid; events {{}} http {{{paths}{site}}}"
        )
        self.command = [program, "-e", "stderr", "-c", folder / "nginx.conf"]

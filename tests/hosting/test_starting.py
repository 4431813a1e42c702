"""Installing and starting. Each test has servers of its own."""

import re
import shutil
import socket
import subprocess
import sys
import tomllib
from zipfile import ZipFile

import httpx
import pytest
from packaging.requirements import Requirement

from tests.server import ROOT, Server, wait_for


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


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("CHARLESGPT_GUEST_DAYS", "0"),
        ("CHARLESGPT_MEMBER_STORED_MB", "2,000"),
        ("CHARLESGPT_BEHIND_HTTPS", "yes"),
        ("REDIS_URL", "localhost:6379"),
    ],
)
def test_a_senseless_setting_is_named_in_one_line(tmp_path, name, value):
    site = Server(tmp_path, DATABASE_URL="", **{name: value})
    result = subprocess.run([*site.program, "check"], env=site.env, capture_output=True, text=True)
    assert (result.returncode, result.stderr.count("\n"), result.stderr.split()[0]) == (1, 1, name)


def test_migrations_match_the_models(server):
    assert "No changes" in server.manage("makemigrations", "--check", "--dry-run")


def test_the_package_runs_the_whole_site_from_the_users_data_folder(tmp_path, gpt2):
    """A wheel is built from a git URL, and must hold what one built from the folder does."""
    repository, site = tmp_path / "repository", tmp_path / "site"
    shutil.copytree(ROOT, repository, ignore=shutil.ignore_patterns(".*", "__pycache__"))
    git = ["git", "-C", repository, "-c", "user.name=Tests", "-c", "user.email=tests@example.org"]
    pip = [sys.executable, "-m", "pip"]
    for command in (
        [*git, "init"],
        [*git, "add", "."],
        [*git, "commit", "-m", "Everything"],
        [*pip, "wheel", "--no-deps", "-w", tmp_path / "git", f"git+{repository.as_uri()}"],
        [*pip, "wheel", "--no-deps", "-w", tmp_path / "folder", ROOT],
    ):
        subprocess.run(command, check=True, capture_output=True)
    wheels = [next((tmp_path / name).glob("*.whl")) for name in ("git", "folder")]
    assert ZipFile(wheels[0]).namelist() == ZipFile(wheels[1]).namelist()
    subprocess.run([*pip, "install", "-q", "--no-deps", "--target", site, wheels[0]], check=True)

    env = {"PYTHONPATH": str(site), "XDG_DATA_HOME": str(tmp_path), "CHARLESGPT_DATA_DIR": ""}
    with Server(tmp_path, [str(site / "bin/charlesgpt")], HF_HUB_OFFLINE="1", **env) as server:
        client = server.new_client("installer")
        assert client.ask(client.open(), "What is Python?")[1]
        for path in ("/", "/static/js/chat/main.js", "/models/map?model=gpt2", "/about/"):
            assert client.get(path).status_code == 200
        assert "Break a loop" in client.get("/experiments/").text
    assert (tmp_path / "charlesgpt/db.sqlite3").exists()


def test_requirements_pin_every_declared_dependency():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    pinned = dict(re.findall(r"(.+)==(.+)", (ROOT / "requirements.txt").read_text()))
    for requirement in map(Requirement, declared):
        assert pinned[requirement.name] in requirement.specifier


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

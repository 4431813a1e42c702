import os
import secrets
import shutil
import tempfile

import django
import hypothesis
import pytest
import torch
from transformers import AutoModelForCausalLM

from model_service.download import fetch
from model_service.library import DEFAULT_SOURCE, Library
from tests.people import PASSWORD, sign_in
from tests.server import Server

# The tests and the server that they start share one database.
DATA_DIR = os.environ["CHARLESGPT_DATA_DIR"] = tempfile.mkdtemp(prefix="charlesgpt-tests-")
for name in ("DATABASE_URL", "REDIS_URL", "CHARLESGPT_MODELS"):
    os.environ.pop(name, None)
os.environ["DJANGO_SETTINGS_MODULE"] = "charlesgpt_site.settings"
os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "1"  # Playwright keeps an event loop running.
django.setup()

hypothesis.settings.register_profile("quick", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("quick")


def pytest_unconfigure():
    shutil.rmtree(DATA_DIR)


@pytest.fixture(scope="session")
def library():
    return Library([], weight_bytes=10**10, cache_bytes=10**9)


@pytest.fixture(scope="session")
def gpt2(library):
    return library.load("gpt2").result()


class Reference:
    """`transformers` in float32, with nothing of ours."""

    def __init__(self, source):
        options = {"dtype": torch.float32, "attn_implementation": "eager"}
        self.model = AutoModelForCausalLM.from_pretrained(fetch(str(source)), **options)
        self.model.requires_grad_(False)

    def __call__(self, ids, **options):
        return self.model(torch.tensor([ids]), **options)

    def probs(self, ids):
        return self(ids, logits_to_keep=1).logits[0, -1].softmax(-1).numpy()

    def perplexity(self, ids):
        return float(self(ids, labels=torch.tensor([ids])).loss.exp())


@pytest.fixture(scope="session")
def reference():
    return Reference(DEFAULT_SOURCE)


@pytest.fixture(scope="session")
def server():
    with Server(DATA_DIR) as running:
        yield running
    assert "Traceback" not in running.log.read_text(), running.log.read_text()


@pytest.fixture
def join(server):
    """Makes a new member's API client."""
    from accounts import keys
    from accounts.models import User

    def join():
        user = User.objects.create(username=f"member-{secrets.token_hex(4)}")
        client = server.client(keys.create(user, "tests"))
        client.user = user
        return client

    return join


@pytest.fixture
def member(join):
    return join()


@pytest.fixture
def guest(server):
    return server.visitor()


@pytest.fixture
def staff(server):
    from accounts.models import User

    name, client = f"staff-{secrets.token_hex(4)}", server.visitor()
    client.user = User.objects.create_superuser(name, password=PASSWORD)
    sign_in(client, "login", name)
    return client

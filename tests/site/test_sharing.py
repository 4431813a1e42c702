import csv
import io
import json
import re
from pathlib import Path
from uuid import uuid4

import pytest

from chat.models import Conversation
from tests.texts import MARKUP

VERSION_1 = Path(__file__).parent / "export-v1.json"


@pytest.fixture
def conversation(guest):
    """Two branches, the second with a forced token."""
    conversation = uuid4()
    guest.act(
        conversation,
        "send",
        text=f"=1+1 ``` {MARKUP}",
        max_new_tokens=4,
        seconds_per_token=0,
        seed=1,
    )
    guest.act(
        conversation, f"messages/{guest.settled(conversation)['id']}/fork", index=1, forced="=A1"
    )
    guest.settled(conversation)
    return conversation


def upload(client, data):
    return client.post("/import", files={"file": ("chat.json", data)})


def imported(client, data):
    return client.get(
        upload(client, data).raise_for_status().headers["HX-Redirect"] + "export.json"
    ).json()


def renumbered(export):
    ids = {None: None} | {message["id"]: i for i, message in enumerate(export["messages"])}
    messages = [
        m | {"id": ids[m["id"]], "parent_id": ids[m["parent_id"]]} for m in export["messages"]
    ]
    return export | {"leaf_id": ids[export["leaf_id"]], "messages": messages}


def test_json_imports_back_whole(server, guest, conversation):
    export = guest.get(f"/c/{conversation}/export.json")
    assert len(export.json()["messages"]) == 3
    assert renumbered(imported(server.visitor(), export.content)) == renumbered(export.json())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_version_1_export_opens_however_it_was_saved(guest, encoding):
    content = json.loads(VERSION_1.read_bytes())
    data = json.dumps(content, indent=1).replace("\n", "\r\n").encode(encoding)
    assert renumbered(imported(guest, data)) == renumbered(content)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: "", "empty"),
        (lambda text: text[:-40], "not JSON"),
        (lambda text: "[1]", "not a conversation"),
        (lambda text: text.replace('"version":1', '"version":2'), "version 2"),
        (lambda text: text.replace('"parent_id":null', '"parent_id":0'), "before its parent"),
        (lambda text: text.replace('"index":1', '"index":9'), "do not match"),
        (lambda text: text.replace('"title":"', '"title":"\\u0000'), "NUL"),
    ],
)
def test_a_damaged_export_is_refused_with_its_cause(guest, damage, cause):
    before = Conversation.objects.count()
    response = upload(guest, damage(VERSION_1.read_text()).encode())
    assert (response.status_code, cause in response.text) == (400, True), response.text
    assert Conversation.objects.count() == before


def test_csv_has_each_token_and_no_formula(guest, conversation):
    content = guest.get(f"/c/{conversation}/export.csv").content.decode("utf-8-sig")
    rows = list(csv.DictReader(io.StringIO(content)))
    replies = [row for row in rows if row["role"] == "assistant"]
    assert not any(re.match(r"\s*[=+@-]", cell) for row in rows for cell in row.values())
    assert (
        "".join(row["text"].removeprefix("'") for row in replies)
        == guest.messages(conversation)[1]["text"]
    )
    assert (replies[1]["draw"], replies[0]["seed"]) == ("", "1")


def test_markdown_keeps_text_as_text(guest, conversation):
    text = guest.get(f"/c/{conversation}/export.md").text
    assert f"````text\n=1+1 ``` {MARKUP}\n````" in text
    assert "\\<script\\>" in text.splitlines()[0]


def test_a_share_is_one_frozen_branch_until_revoked(server, guest, conversation):
    share, reader = (
        re.search(r"/s/(.*?)/", guest.act(conversation, "shares/new").text)[1],
        server.visitor(),
    )
    guest.act(conversation, f"messages/{guest.settled(conversation)['id']}/continue")
    guest.settled(conversation)
    guest.act(conversation, "send", text="Secret")
    page = reader.get(f"/s/{share}/").text
    assert (page.count('class="t g'), "Secret" in page, str(conversation) in page) == (
        4,
        False,
        False,
    )
    assert Conversation.objects.get(pk=share).messages.count() == 2
    assert reader.post(f"/c/{share}/copy").headers["Location"].startswith("/accounts/login/")
    guest.act(conversation, f"shares/{share}/revoke")
    assert reader.get(f"/s/{share}/").status_code == 404

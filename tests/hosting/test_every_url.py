"""Every route in the URL configuration, so that a new one cannot go unchecked."""

import re
from types import SimpleNamespace
from uuid import uuid4

import pytest
import schemathesis
from django.urls import get_resolver
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode

from accounts import keys
from accounts.models import User
from chat.models import Conversation
from chat.transfer import archive
from memory.models import Run
from tests.memory.test_chat import shelve
from tests.people import write

SECRET = "Zanzibar"
# What anybody may use. These touch only the visitor's own things.
OPEN = re.compile(
    r"/(|healthz|conversations(/remember)?|import|models/\w+|memory/(new)?|about/.*|experiments/.*"
    r"|accounts/(data/\w*|signup/|login/|logout/|inactive/|password/reset/.*)"
    r"|(api|v1)/(docs|openapi.json)|admin/logout/)"
)
FOR_ANY_USER = re.compile(r"/(api/chat/.*|api/conversations|v1/.*)")
FOR_READERS = re.compile(r".*/(|preview|perplexity|inspect|removal|removal/stream|replay|copy)")


def routes(patterns, prefix="/"):
    for pattern in patterns:
        route = prefix + str(pattern.pattern)
        yield from (
            routes(pattern.url_patterns, route) if hasattr(pattern, "url_patterns") else [route]
        )


def paths(ids):
    """A parameter that is not known here fails the test."""
    for route in routes(get_resolver().url_patterns):

        def value(match):
            if match[1] == "pk":  # The step before it says what it is the id of.
                return str(ids[match.string[: match.start()].split("/")[-2]])
            return str(ids[match[1]])

        plain = re.sub(r"\(\?P(<\w+>).*?\)|[$^]", r"\1", route)
        yield re.sub(r"<(?:\w+:)?(\w+)>", value, plain)


@pytest.fixture(scope="module")
def victim(server):
    user = User.objects.create(username=SECRET)
    client = server.client(keys.create(user, SECRET))
    conversation = Conversation.objects.get(pk=client.open(max_new_tokens=2))
    reply, _ = client.ask(conversation.pk, SECRET)
    conversation.refresh_from_db()
    document, share = shelve(user, SECRET), archive.share(conversation, None)
    run = Run.objects.create(collection=document.collection, recipe={}, state="cancelled")
    ids = dict.fromkeys(("c", "s", "conversation_id", "object_id"), conversation.pk)
    ids |= dict.fromkeys(("user_id", "id", "content_type_id"), user.pk)
    ids |= dict.fromkeys(("token", "uidb64", "rest", "url", "slug"), "x")
    ids |= {"memory": document.collection_id, "documents": document.pk, "runs": run.pk}
    ids |= {"passages": document.passages.get().pk, "keys": user.api_keys.get().pk}
    ids |= {"message_id": reply, "share_id": share.pk, "index": 0}
    ids |= {"kind": "json", "name": "gpt2", "app_label": "chat"}
    return SimpleNamespace(ids=ids, client=client, conversation=conversation, share=share)


def answers(client, path):
    body = {"json" if path.startswith(("/api", "/v1")) else "data": {"text": "Hi"}}
    return [r for r in (client.get(path), client.post(path, **body)) if r.status_code != 405]


def is_turned_away(response):
    return response.status_code in (401, 403, 404) or "login" in response.headers.get(
        "Location", ""
    )


@pytest.mark.parametrize("who", ["outsider", "guest", "revoked key", "member"])
def test_nobody_reaches_what_is_not_theirs(server, victim, member, who):
    client = member if "key" in who or who == "member" else server.visitor()
    if who == "guest":
        write(client, "Mine")
    if who == "revoked key":
        member.user.api_keys.all().delete()
    before = archive.pack(victim.conversation)
    for path in paths(victim.ids):
        for response in answers(client, path):
            assert response.status_code < 500, path
            assert SECRET not in response.text, path
            may_use = FOR_ANY_USER.fullmatch(path) and who != "revoked key"
            assert OPEN.fullmatch(path) or may_use or is_turned_away(response), path
            if who == "guest" and path.startswith(("/c/", "/s/")):
                assert response.status_code == 404, path
    assert archive.pack(Conversation.objects.get(pk=victim.conversation.pk)) == before
    assert victim.client.get("/v1/models").status_code == 200


def test_anothers_message_is_404_inside_ones_own_conversation(victim, guest):
    own, reply = write(guest, "Mine"), victim.ids["message_id"]
    for path in paths(victim.ids | {"c": own}):
        if f"/messages/{reply}/" in path:
            assert {response.status_code for response in answers(guest, path)} == {404}, path
    assert guest.post(f"/c/{own}/inspect", data={"shown": reply, "position": 3}).status_code == 404


def test_a_share_cannot_be_changed_even_by_its_owner(guest, victim):
    share = re.search(r"/s/(.*?)/", guest.act(write(guest, "Public"), "shares/new").text)[1]
    reply = re.findall(r'id="m(\d+)"', guest.get(f"/s/{share}/").text)[-1]
    ids = {"c": share, "conversation_id": share, "message_id": reply, "share_id": uuid4()}
    for path in paths(victim.ids | ids):
        if (share in path or path.startswith("/api/messages")) and not FOR_READERS.fullmatch(path):
            assert {response.status_code for response in answers(guest, path)} == {404}, path


@pytest.mark.parametrize("api", ["api", "v1"])
@pytest.mark.parametrize("mode", GenerationMode)
def test_requests_drawn_from_the_openapi_schema_cause_no_fault(server, member, api, mode):
    schema = schemathesis.openapi.from_dict(member.get(f"/{api}/openapi.json").json())
    conversation = member.open(max_new_tokens=2)
    real = {"conversation_id": conversation, "message_id": member.ask(conversation, "Hi")[0]}
    statuses = set()

    def fuzz(case, is_aimed):
        if is_aimed:  # Or nearly every request would end at an unknown id or model.
            case.path_parameters |= {k: v for k, v in real.items() if k in case.path_parameters}
            if isinstance(case.body, dict):
                case.body["model"] = "gpt2"
        if api == "v1" and isinstance(case.body, dict):  # Keep what is valid short.
            for name in ("max_tokens", "max_completion_tokens", "n"):
                if isinstance(case.body.get(name), int) and 2 < case.body[name] <= 1024:
                    case.body[name] = 2
            case.body["max_tokens"] = case.body.get("max_tokens") or 2
        response = case.call(
            server.url, headers={"Authorization": member.headers["Authorization"]}, timeout=120
        )
        assert response.status_code < 500, response.text
        statuses.add(response.status_code)

    options = settings(max_examples=25, phases=[Phase.generate], suppress_health_check=HealthCheck)
    for found in schema.get_all_operations():
        operation = found.ok()
        if mode == GenerationMode.POSITIVE or operation.body:
            options(given(operation.as_strategy(generation_mode=mode), st.booleans())(fuzz))()
    assert (200 if mode == GenerationMode.POSITIVE else 400) in statuses

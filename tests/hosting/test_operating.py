import io
import logging
import re
import subprocess
import sys
from contextlib import suppress
from datetime import timedelta
from types import SimpleNamespace
from zipfile import ZipFile

import pytest
from django.db import transaction
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from accounts import keys, storage
from accounts.limits import MB
from accounts.models import Access, User
from accounts.refusals import Refusal
from charlesgpt_site.logs import Formatter
from chat.models import Conversation
from hosting import housekeeping
from memory import documents
from memory.models import Passage, Queue
from tests.memory.test_chat import FACT, QUESTION, notes_for, shelve
from tests.people import PASSWORD, sign_in, write
from tests.server import ROOT, Server, wait_for
from tests.site.test_replies import sing
from tests.texts import ENDLESS


def link_in(response):
    return re.search(r'value="(http.*?)"', response.text)[1]


def owner_of(conversation):
    return Conversation.objects.get(pk=conversation).owner


def test_staff_see_a_reply_stop_it_and_suspend_its_owner(staff, guest):
    conversation, reply = sing(guest, max_new_tokens=500)
    user = owner_of(conversation)
    assert user.username in staff.get("/staff/now").text
    assert "Tokens a second" in staff.get("/staff/", params={"q": user.username}).text
    staff.post(f"/staff/replies/{reply}/stop")
    assert guest.messages(conversation)[-1]["status"] == "stopped"
    conversation, _ = sing(guest, max_new_tokens=500)
    staff.post(f"/staff/users/{user.pk}/suspend")
    assert guest.get("/").status_code == 403
    staff.post(f"/staff/users/{user.pk}/reinstate")
    assert guest.messages(conversation)[-1]["status"] == "stopped"


def test_staff_see_who_uses_the_api_and_a_suspension_ends_the_stream(staff, member):
    user, body = member.user, {"model": "gpt2", "prompt": ENDLESS, "temperature": 0}
    member.call("/v1/completions", **body, max_tokens=7)
    wait_for(lambda: User.objects.get(pk=user.pk).api_tokens == 7)
    endless = body | {"max_tokens": 900, "n": 8, "stream": True}
    with member.stream("POST", "/v1/completions", json=endless) as response:
        next(lines := response.iter_lines())
        assert f"{user.username} (8)" in staff.get("/staff/now").text
        staff.post(f"/staff/users/{user.pk}/suspend")
        assert "have suspended you" in [line for line in lines if line][-1]
    wait_for(lambda: user.username not in staff.get("/staff/now").text)


def test_a_suspended_member_is_told_and_their_file_waits(staff, guest):
    sign_in(guest, "signup", "suspect")
    user = User.objects.get(username="suspect")
    staff.post(f"/staff/users/{user.pk}/suspend")
    for path in ("/", "/accounts/data/"):
        assert "have suspended you" in guest.get(path).text
    documents.add(documents.create_collection(user, "Notes"), "unread.md", b"# Unread")
    assert not Queue.objects.filter(owner=user).exists()
    bundle = ZipFile(io.BytesIO(staff.post("/staff/export", data={"users": user.pk}).content))
    assert bundle.read(bundle.namelist()[-1]) == b"# Unread"
    staff.post(f"/staff/users/{user.pk}/reinstate")
    assert Queue.objects.filter(owner=user).exists()


def test_a_guest_who_was_not_made_leaves_no_session(guest):
    assert guest.post("/memory/new", data={"name": " "}).status_code == 400
    assert "sessionid" not in guest.cookies


def test_signing_up_does_not_free_a_suspended_guests_data(server, guest):
    conversation = write(guest, "Hi")
    User.objects.filter(pk=owner_of(conversation).pk).update(is_active=False)
    sign_in(guest, "signup", "newname")
    assert owner_of(conversation).is_guest


def test_an_invitation_opens_a_closed_site_for_its_places_only(server, staff):
    link, people = (
        link_in(staff.post("/staff/invite", data={"places": 1})),
        [server.visitor() for _ in "12"],
    )
    Access.objects.create(signup_open=False)
    try:
        for person in people:
            person.get(link)
        for number, person in enumerate(people):
            sign_in(person, "signup", f"invited{number}")
    finally:
        Access.objects.all().delete()
    assert User.objects.filter(username__startswith="invited").count() == 1
    assert server.visitor().get(link).status_code == 404


def test_a_password_link_works_once_and_not_on_ones_seniors(server, staff, member, guest):
    link = link_in(staff.post(f"/staff/users/{member.user.pk}/reset"))
    form = dict.fromkeys(("new_password1", "new_password2"), PASSWORD)
    assert guest.post(guest.get(link).headers["Location"], data=form).status_code == 302
    assert "has expired" in server.visitor().get(link, follow_redirects=True).text
    User.objects.filter(pk=member.user.pk).update(is_staff=True)
    junior = server.visitor()
    sign_in(junior, "login", member.user.username)
    assert junior.get("/staff/").status_code == 200
    assert junior.post(f"/staff/users/{staff.user.pk}/reset").status_code == 403


def test_people_take_their_data_and_delete_their_account(server, staff, guest):
    sign_in(guest, "signup", "leaver")
    user = owner_of(write(guest, FACT))
    shelve(user, "A private note.")
    notes_for(guest, QUESTION, "conversations")
    write(server.visitor(), "Somebody else's")
    own, exported = (
        guest.post("/accounts/data/download"),
        staff.post("/staff/export", data={"users": user.pk}),
    )
    bundle = ZipFile(io.BytesIO(own.content))
    assert bundle.namelist() == ZipFile(io.BytesIO(exported.content)).namelist()
    files = [bundle.read(name) for name in bundle.namelist()]
    assert (len(files), files[-1]) == (4, b"A private note.")
    assert staff.post("/import", files={"file": files[1]}).status_code == 200

    assert guest.post("/accounts/data/delete", data={"proof": "wrong"}).status_code == 403
    guest.post("/accounts/data/delete", data={"proof": PASSWORD})
    assert not User.objects.filter(pk=user.pk).exists()
    assert not Passage.objects.filter(text="A private note.").exists()


def test_metrics_are_for_staff(server, staff, member):
    member.ask(member.open(max_new_tokens=3), "Hello")
    assert member.get("/metrics").status_code == 403
    text = server.client(keys.create(staff.user, "Prometheus")).get("/metrics").text
    values = {f.name: f.samples[0].value for f in text_string_to_metric_families(text)}
    for name in ("tokens", "tokens_per_second", "first_token_median_seconds", "cache_used_percent"):
        assert values[f"charlesgpt_{name}"] > 0


def test_only_abandoned_guests_expire(server, member):
    away, back = server.visitor(), server.visitor()
    users = [owner_of(write(guest, "Hi")).pk for guest in (away, back)] + [member.user.pk]
    User.objects.filter(pk__in=users).update(date_joined=timezone.now() - timedelta(days=91))
    back.get("/")
    housekeeping.tidy()
    assert {*User.objects.filter(pk__in=users).values_list("pk", flat=True)} == {*users[1:]}


def test_guests_share_a_pool_and_each_keeps_a_floor(guest):
    user = owner_of(write(guest, "Hi"))
    hoarder = User.objects.create(
        username="hoarder", is_guest=True, stored=6 * 10**8, origin=user.origin
    )
    try:
        storage.claim(user, storage.FLOOR // 2)
        with pytest.raises(Refusal, match="little room left for guests"):
            storage.claim(user, storage.FLOOR)
        user.origin = "elsewhere"
        storage.claim(user, storage.FLOOR)
    finally:
        hoarder.delete()


def test_one_address_cannot_fill_the_disk_with_accounts(server, monkeypatch):
    size, used = 3 * 10**9, 0
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=size - used))
    with transaction.atomic():
        for number, claim in enumerate([200 * MB] * 20 + [storage.FLOOR] * 400):
            with suppress(Refusal):
                storage.claim(user := User.objects.create(username=number, origin="script"), claim)
                used += claim
        with pytest.raises(Refusal, match="their share of the server's disk"):
            storage.claim(user, storage.FLOOR)
        storage.claim(User.objects.create(username="student", origin="school"), 200 * MB)
        assert used == pytest.approx(size * 2 / 3, rel=0.01)
        used = size
        with pytest.raises(Refusal, match="disk is nearly full"):
            storage.claim(user, 1)
        transaction.set_rollback(True)


def test_logs_hold_no_values_or_secret_links():
    try:
        raise ValueError(FACT)
    except ValueError:
        record = logging.makeLogRecord({"msg": "Failed: /s/secret/", "exc_info": sys.exc_info()})
    record.request = SimpleNamespace(
        path="/s/secret/", resolver_match=SimpleNamespace(route="s/<pk>/")
    )
    line = Formatter().format(record)
    assert line.startswith("Failed: /s/<pk>/")
    assert line.endswith("ValueError")
    assert FACT not in line


def test_the_first_releases_backup_is_restored_and_never_over_data(tmp_path):
    site, backup = Server(tmp_path), ROOT / "tests/hosting/backup-v1.zip"
    site.manage("restore", backup)
    query = "print(Message.objects.first().text, Token.objects.count(), Passage.objects.count())"
    assert f"{FACT} 2 1" in site.manage("shell", "-c", query)
    refused = subprocess.run([*site.program, "restore", backup], env=site.env, capture_output=True)
    assert b"This database has users" in refused.stderr

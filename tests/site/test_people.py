import re
import stat
from uuid import uuid4

from accounts.models import Access, ApiKey, User
from tests.people import sign_in, write
from tests.texts import MARKUP


def test_a_guest_keeps_conversations_on_signing_up_and_in(server):
    first, second = server.visitor(), server.visitor()
    write(first, "Before signing up")
    write(second, "Before signing in")
    assert sign_in(first, "signup", "ada").status_code == 302
    assert sign_in(second, "login", "ada").status_code == 302
    assert User.objects.get(username="ada").conversations.count() == 2
    first.post("/accounts/logout/")
    assert "Before signing" not in first.get("/").text


def test_looking_makes_no_guest(guest):
    before = User.objects.count()
    guest.get("/")
    guest.act(uuid4(), "preview", text="Hi", panels="top-k")
    assert User.objects.count() == before


def test_a_refused_first_message_leaves_no_claim_on_the_next_guest(server, guest):
    assert guest.post(f"/c/{uuid4()}/send", data={"text": " "}).status_code == 400
    write(server.visitor(), "Somebody else's")
    assert "Somebody else" not in guest.get("/").text


def test_rename_and_search(guest):
    pears, _ = write(guest, "Tell me about pears"), write(guest, "100% Äpfel")
    guest.act(pears, "rename", title="Fruit")

    def found(query):
        return re.findall(r'/">(.*)</a>', guest.get("/conversations", params={"q": query}).text)

    assert (found("PEARS fruit"), found("%"), found("plums")) == (["Fruit"], ["100% Äpfel"], [])
    assert found("äpfel") == ["100% Äpfel"]


def test_staff_can_close_sign_up_and_guest_access(server, staff, guest):
    conversation = write(guest, "Early")
    staff.get("/admin/accounts/access/")
    try:
        staff.post("/admin/accounts/access/1/change/")
        assert guest.get("/").headers["Location"].startswith("/accounts/login/")
        assert guest.post(f"/c/{conversation}/send", data={"text": "Hi"}).status_code == 403
        assert guest.post("/api/chat/tokenize", json={"text": "Hi"}).status_code == 403
        sign_in(server.visitor(), "signup", "late")
        assert not User.objects.filter(username="late").exists()
        write(staff, "Members still can")
    finally:
        Access.objects.all().delete()


def test_the_admin_finds_and_shows_a_conversation_as_text(staff, guest):
    conversation = write(guest, f"zebra {MARKUP}")
    reply = guest.messages(conversation)[-1]["id"]
    listing = "/admin/chat/conversation/?q=zebra&user=*&created__year__gte=2000&status="
    pages = [
        f"{listing}done",
        f"/admin/chat/conversation/{conversation}/change/",
        f"/admin/chat/message/{reply}/change/",
    ]
    found, transcript, tokens = (staff.get(page).raise_for_status().text for page in pages)
    assert str(conversation) in found
    assert str(conversation) not in staff.get(f"{listing}failed").text
    assert 'class="t g' in transcript
    assert "temperature=0.3" in transcript
    assert "Sampling probability" in tokens
    assert "<script>alert" not in found + transcript + tokens
    assert guest.get(pages[1]).status_code == 302
    staff.post(f"/admin/chat/conversation/{conversation}/delete/", data={"post": "yes"})
    assert guest.get(f"/c/{conversation}/").status_code == 404


def test_keys_are_shown_once_stored_hashed_and_revocable(server, staff):
    key = re.search(r'value="(cgpt-.*?)"', staff.post("/accounts/keys/", data={"name": "CI"}).text)[
        1
    ]
    stored = ApiKey.objects.get(hint=key[:10])
    assert key not in staff.get("/accounts/").text + str(vars(stored))
    assert server.client(key).get("/v1/models").status_code == 200
    staff.post(f"/accounts/keys/{stored.pk}/revoke")
    assert server.client(key).get("/v1/models").status_code == 401


def test_the_defaults_are_safe(server, guest):
    assert "default-src 'self'" in guest.get("/").headers["Content-Security-Policy"]
    assert "unsafe" not in guest.get("/").headers["Content-Security-Policy"]
    assert "DEBUG" not in guest.get("/nowhere").text
    assert guest.get("/", headers={"Host": "elsewhere.example"}).status_code == 400
    assert guest.post(f"/c/{uuid4()}/send", headers={"X-CSRFToken": ""}).status_code == 403
    assert stat.S_IMODE((server.data_dir / "secret_key").stat().st_mode) == 0o600

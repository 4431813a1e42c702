import re
from uuid import uuid4

import pytest

from chat.models import Message
from memory import documents, indexes, jobs, passages
from memory.models import Passage
from tests.people import sign_in
from tests.texts import MARKUP

FACT, QUESTION = "My dog is called Biscuit.", "What is my dog called?"
PADDING = "Rivers carry sand down to the sea. " * 15
QUICK = {"seconds_per_token": 0, "temperature": 0, "max_new_tokens": 12, "max_context_tokens": 120}


def say(client, conversation, text, **form):
    client.act(conversation, "send", text=text, **QUICK | form)
    return client.settled(conversation)


def notes_for(client, text, memory, conversation=None, **form):
    conversation = conversation or uuid4()
    say(client, conversation, text, memory=memory, **form)
    notes = [m["text"] for m in client.messages(conversation)[-3:] if m["role"] == "notes"]
    return re.sub(r".*I remember this: ", "", "".join(notes), flags=re.S)


def shelve(user, text):
    collection = documents.create_collection(user, "Notes")
    document = documents.create(collection, "notes.txt", text.encode())
    jobs.advance(document, lambda: True)
    return document


@pytest.fixture
def told(guest):
    conversation = uuid4()
    for text in (FACT, PADDING):
        say(guest, conversation, text)
    return conversation


def test_memory_is_off_by_default(guest, told):
    assert "Biscuit" not in say(guest, told, QUESTION)["text"]
    assert not Passage.objects.filter(document__recollection__conversation=told).exists()


def test_notes_bring_a_fact_back_and_are_part_of_the_prompt(guest, told, gpt2):
    reply = say(guest, told, QUESTION, memory="turns")
    assert "Biscuit" in reply["text"]
    prompt = gpt2.vocabulary.decode(Message.objects.get(pk=reply["id"]).prompt_ids)
    turn = f"\nUser: {QUESTION}\nCharlesGPT:"
    assert prompt.endswith(f"\nNotes: {FACT}{turn} I remember this: {FACT}{turn}")
    notes = guest.messages(told)[-3]["id"]
    assert guest.get(f"/api/messages/{notes}/tokens/1").json()["label"] == "␣dog"
    link = re.search(r"/memory/passages/\d+/", guest.get(f"/c/{told}/").text)[0]
    assert FACT in guest.get(link, follow_redirects=True).text
    assert "Runner-up" in guest.get(f"/c/{told}/messages/{notes}/recall").text


def test_nothing_is_added_when_nothing_is_relevant_or_the_turn_is_in_the_window(guest, told):
    assert not notes_for(guest, "How do magnets work?", "turns", told)
    assert "Nothing recalled" in guest.get(f"/c/{told}/").text
    assert not notes_for(guest, QUESTION, "turns", told, max_context_tokens=1024)


def test_a_question_is_heard_after_a_long_preamble(guest, told):
    assert notes_for(guest, f"{PADDING}{QUESTION} Thanks.", "conversations") == FACT


def test_a_correction_comes_first_and_a_near_miss_not_at_all(guest):
    moved = "Actually I moved the spare key to the garage."
    for text in (f"{FACT} Do you like it?", "The spare key is under the blue flowerpot.", moved):
        say(guest, uuid4(), text)
    assert notes_for(guest, "Where is the spare key?", "conversations") == moved
    assert not notes_for(guest, "What is my cat called?", "conversations")
    assert notes_for(guest, QUESTION, "conversations") == FACT


def test_each_source_is_searched_only_if_chosen(guest, told):
    assert not notes_for(guest, QUESTION, "conversations", told)
    assert not notes_for(guest, QUESTION, "turns")
    assert notes_for(guest, QUESTION, "conversations") == FACT


def test_another_branch_is_not_recalled(guest, told):
    assert notes_for(guest, QUESTION, "turns", told)
    guest.act(told, f"messages/{guest.messages(told)[0]['id']}/edit", edited=PADDING)
    guest.settled(told)
    assert not notes_for(guest, QUESTION, "turns conversations", told)


def test_an_edit_recalls_afresh(guest, told):
    say(guest, told, QUESTION, memory="turns")
    guest.act(
        told, f"messages/{guest.messages(told)[-2]['id']}/edit", edited="How do magnets work?"
    )
    assert "notes" not in [message["role"] for message in guest.messages(told)]


def test_the_models_guesses_do_not_crowd_out_what_the_user_said(guest, told):
    for _ in range(3):
        other = uuid4()
        guess = f"messages/{say(guest, other, QUESTION)['id']}/fork"
        guest.act(other, guess, index=0, forced=" Your dog is called Rex.", max_new_tokens=7)
        guest.settled(other)
    asking = uuid4()
    assert notes_for(guest, QUESTION, "conversations", asking, max_new_tokens=1) == FACT
    assert "Rex" not in guest.messages(asking)[0]["text"]
    guest.act(told, "delete")
    assert notes_for(guest, QUESTION, "conversations") not in ("", FACT)  # A guess.


@pytest.mark.parametrize("window", [9, 45, 90, 300])
def test_notes_take_at_most_a_third_of_the_window(member, gpt2, window):
    text = "\n\n".join(f"{PADDING[:140]}{FACT} He is {age} years old." for age in range(5))
    memory = [shelve(member.user, text).collection_id]
    conversation = member.open(memory=memory, max_context_tokens=window, max_new_tokens=1)
    member.ask(conversation, QUESTION)
    notes = Message.objects.filter(conversation=conversation, role="notes").first()
    assert (notes is None) == (window == 9)
    if notes:
        assert "Biscuit" in notes.text
        assert len(gpt2.template.labels["notes"] + notes.token_ids) <= window // 3


def test_memory_is_private_and_forgets_what_is_deleted(member, join, guest):
    document = shelve(member.user, f"{FACT} {MARKUP}")
    memory = [document.collection_id]

    def roles(client):
        conversation = client.open(memory=[*memory, "conversations"], max_new_tokens=1)
        client.ask(conversation, QUESTION)
        return conversation, [message["role"] for message in client.messages(conversation)]

    assert join().post("/api/conversations", json={"memory": memory}).status_code == 404
    assert not notes_for(guest, QUESTION, f"conversations {memory[0]}")
    quoting, found = roles(member)
    assert found[0] == "notes"
    document.delete()  # In this process, as another node would.
    assert "notes" not in roles(member)[1]
    assert FACT in member.messages(quoting)[0]["text"]


def test_a_share_and_an_export_hold_the_quotes_but_no_runner_up(server, guest, told):
    say(guest, uuid4(), "My cat is a secret.")
    say(guest, told, QUESTION, memory="turns conversations")
    notes = guest.messages(told)[-3]["id"]
    assert "secret" in guest.get(f"/c/{told}/messages/{notes}/recall").text
    share = re.search(r"/s/(.*?)/", guest.act(told, "shares/new").text)[1]
    reader = server.visitor()
    page = reader.get(f"/s/{share}/").text
    scores = reader.get(re.search(r'"(/c/[^"]*/recall)"', page)[1]).text
    export = guest.get(f"/c/{told}/export.json").content
    assert FACT in scores
    assert not re.search("secret|/memory/passages", page + scores + export.decode())
    copy = reader.post("/import", files={"file": export}).headers["HX-Redirect"]
    assert 'class="message notes"' in reader.get(copy).text


def test_a_guests_memory_moves_to_their_account(guest, told):
    url = guest.post("/memory/new", data={"name": "Mine"}).headers["HX-Redirect"]
    assert notes_for(guest, QUESTION, "conversations")
    sign_in(guest, "signup", "rememberer")
    assert guest.get(url).status_code == 200
    assert notes_for(guest, QUESTION, "conversations") == FACT


def test_adding_a_turn_extends_the_index_in_place(member):
    document = shelve(member.user, FACT)
    with indexes.opened(document.collection) as before:
        assert len(before) == 1
    passages.append(document, passages.cut("One more."))
    passages.embed(document, lambda: True)
    with indexes.opened(document.collection) as after:
        assert after is before
        assert len(after) == 2

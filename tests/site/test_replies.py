import json
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from uuid import uuid4

import pytest

from chat.models import Conversation, Message, Token
from tests.server import wait_for
from tests.texts import ENDLESS, STORY, TOLERANCE


def text_of(tokens):
    return "".join(token["text"] for token in tokens)


def sing(guest, conversation=None, **settings):
    """Start a reply that does not end by itself."""
    conversation = conversation or uuid4()
    guest.act(
        conversation, "send", text=ENDLESS, **{"temperature": 0, "repetition_penalty": 1} | settings
    )
    return conversation, guest.messages(conversation)[-1]["id"]


def test_a_reply_streams_and_is_kept(member):
    conversation = member.open(temperature=0)
    _, tokens = member.ask(conversation, "What is the capital of France?")
    question, reply = member.messages(conversation)
    assert question["text"] == "What is the capital of France?"
    assert text_of(tokens) == reply["text"] == " The capital of France is Paris."
    assert (reply["status"], reply["ending"]) == ("done", "marker")
    assert [token["context_tokens"] for token in tokens] == list(range(133, 140))
    assert all(len(token["top_k"]) == 10 for token in tokens)


def test_eight_users_at_once_get_the_same_reply_as_one(join):
    def ask(client):
        return client.ask(
            client.open(seed=7, temperature=1, max_new_tokens=25), "Tell me a story."
        )[1]

    alone = ask(join())
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(ask, [join() for _ in range(8)]))
    assert len(alone) > 5
    assert {text_of(tokens) for tokens in together} == {text_of(alone)}


def test_a_dropped_stream_resumes_and_a_late_one_starts_nothing(guest):
    conversation, reply = sing(guest, seconds_per_token=0.05, max_new_tokens=30)
    url = f"/api/messages/{reply}/stream"
    early = [json.loads(data) for _, data in islice(guest.events(url), 5)]
    rest = guest.tokens(url, **{"Last-Event-ID": "4"})
    assert len(early + rest) == 30
    assert early + rest == guest.tokens(url)
    assert [m["text"] for m in guest.messages(conversation)] == [ENDLESS, text_of(early + rest)]


def test_two_sends_at_once_make_one_message(member):
    conversation = member.open(seconds_per_token=0.2)
    url = f"/api/conversations/{conversation}/messages"
    with ThreadPoolExecutor(2) as pool:
        responses = list(pool.map(lambda _: member.post(url, json={"text": ENDLESS}), range(2)))
    assert sorted(response.status_code for response in responses) == [200, 409]
    assert len(member.call(f"/api/conversations/{conversation}/stop")["messages"]) == 2


def test_nothing_follows_a_stop(guest):
    conversation, reply = sing(guest)
    events = guest.events(f"/api/messages/{reply}/stream")
    seen = list(islice(events, 3))
    guest.act(conversation, "stop")
    stored = Token.objects.filter(message=reply).count()
    *tokens, done = [*seen, *events]
    time.sleep(0.7)
    assert len(tokens) == stored == Token.objects.filter(message=reply).count()
    assert json.loads(done[1])["status"] == "stopped"


def test_pause_step_and_continue_give_the_uninterrupted_reply(guest):
    settings = {"temperature": 0.6, "seed": 3, "max_new_tokens": 25}
    whole = guest.settled(sing(guest, seconds_per_token=0, **settings)[0])
    conversation, reply = sing(guest, **settings)
    next(guest.events(f"/api/messages/{reply}/stream"))
    guest.act(conversation, "pause")
    before = Token.objects.filter(message=reply).count()
    guest.act(conversation, "step")
    assert guest.settled(conversation)["status"] == "paused"
    assert Token.objects.filter(message=reply).count() == before + 1
    guest.act(conversation, f"messages/{reply}/continue", seconds_per_token=0)
    assert guest.settled(conversation)["text"] == whole["text"]


def test_continue_adds_to_a_leaf_and_branches_otherwise(guest):
    conversation, reply = sing(guest, seconds_per_token=0, max_new_tokens=3)
    guest.settled(conversation)
    guest.act(conversation, f"messages/{reply}/continue")
    longer = guest.settled(conversation)
    assert (longer["id"], Token.objects.filter(message=reply).count()) == (reply, 6)
    guest.settled(sing(guest, conversation)[0])
    guest.act(conversation, f"messages/{reply}/continue")
    branch = guest.settled(conversation)
    assert branch["id"] != reply
    assert branch["text"].startswith(longer["text"])
    assert Message.objects.get(pk=reply).text == longer["text"] != branch["text"]


def test_sending_ends_a_paused_reply(guest):
    conversation = uuid4()
    guest.act(conversation, "step", text="Hi", max_new_tokens=2)
    assert guest.settled(conversation)["status"] == "paused"
    guest.act(conversation, "send", text="Bye")
    assert guest.messages(conversation)[1]["status"] == "stopped"


def test_step_keeps_to_an_open_reply_and_a_fork_keeps_its_seed(guest):
    conversation = uuid4()
    guest.act(conversation, "step", text="Hi", seed=5, max_new_tokens=4, seconds_per_token=0)
    guest.settled(conversation)
    guest.act(conversation, "step", text="My next question")
    reply = guest.settled(conversation)
    assert (reply["status"], len(guest.messages(conversation))) == ("paused", 2)
    other = guest.post(f"/c/{conversation}/step", data={"model": "distilgpt2", "token": 1})
    assert other.status_code == 409
    guest.act(conversation, f"messages/{reply['id']}/fork", index=0, forced="␣big", seed=77)
    branch = guest.settled(conversation)
    assert branch["text"].startswith(" big")
    assert {t.settings["seed"] for t in Token.objects.filter(message=branch["id"])} == {5}


def test_sliders_apply_in_mid_reply_and_the_inspector_knows(guest, reference):
    conversation, reply = sing(guest, seconds_per_token=0.1, max_new_tokens=14)
    list(islice(guest.events(f"/api/messages/{reply}/stream"), 2))
    guest.act(conversation, "settings", max_context_tokens=20, temperature=0.5)
    tokens = guest.tokens(f"/api/messages/{reply}/stream")
    assert tokens[0]["context_tokens"] > 118
    assert tokens[-1]["context_tokens"] == 20
    for index, temperature in ((0, 0), (len(tokens) - 1, 0.5)):
        found = guest.get(f"/api/messages/{reply}/tokens/{index}").json()
        expected = reference.probs(found["context_ids"])[found["token_id"]]
        assert found["settings"]["temperature"] == temperature
        assert len(found["context_ids"]) == tokens[index]["context_tokens"]
        assert found["model_prob"] == pytest.approx(expected, abs=TOLERANCE)
        stage = found["stages"]["top_p"][found["stages"]["ids"].index(found["token_id"])]
        assert stage == pytest.approx(tokens[index]["token_prob"], abs=1e-4)
        assert [len(found["attention"]), len(found["attention"][0]), len(found["lens"])] == [12] * 3


def test_a_typed_token_can_be_inspected(member, gpt2):
    conversation = member.open(max_new_tokens=1)
    member.ask(conversation, "What is Python?")
    url = f"/api/messages/{member.messages(conversation)[0]['id']}/tokens"
    found = member.get(f"{url}/2").json()
    assert (found["label"], found["token_prob"]) == ("␣Python", None)
    assert gpt2.vocabulary.decode(found["context_ids"]).endswith("statistics.\nUser: What is")
    assert member.get(f"{url}/4").status_code == 404


@pytest.mark.parametrize(
    ("size", "text", "limit"),
    [(1, "Hi", 5), (100, STORY, 5), (1024, STORY * 5, 500)],
    ids=["one token", "long message", "largest"],
)
def test_extreme_windows(member, size, text, limit):
    settings = {"max_context_tokens": size, "max_new_tokens": limit, "repetition_penalty": 1}
    _, tokens = member.ask(member.open(temperature=0, **settings), text)
    assert tokens
    assert all(size * 3 // 4 <= token["context_tokens"] <= size for token in tokens)
    assert tokens[-1]["window_start"] > 0


def test_the_longest_reply_crosses_the_largest_window(guest):
    conversation = uuid4()
    settings = {"max_context_tokens": 1024, "max_new_tokens": 500, "seconds_per_token": 0}
    guest.act(conversation, "step", text=STORY * 3, temperature=0, repetition_penalty=1, **settings)
    reply = guest.settled(conversation)["id"]
    guest.act(
        conversation, f"messages/{reply}/fork", index=0, forced=" ha" * 30 + "\r\n😊" + " ha" * 30
    )
    branch = guest.settled(conversation)
    tokens = guest.tokens(f"/api/messages/{branch['id']}/stream")
    assert (len(tokens), max(token["context_tokens"] for token in tokens)) == (500, 1024)
    assert text_of(tokens) == branch["text"]
    assert "\n😊 ha" in branch["text"]


def test_line_ends_and_spaces_survive_both_streams(guest):
    conversation, reply = sing(guest, seconds_per_token=0, max_new_tokens=1)
    guest.settled(conversation)
    guest.act(conversation, f"messages/{reply}/fork", index=0, forced=" a\rb\ndata: x")
    branch = guest.settled(conversation)["id"]
    assert text_of(guest.tokens(f"/api/messages/{branch}/stream")) == " a\rb\ndata: x"
    (_, snapshot), _ = guest.events(f"/c/{conversation}/messages/{branch}/stream")
    assert all(part in snapshot for part in ("> a<", ">&#13;<", ">&#10;<"))


def test_deleting_in_mid_reply_leaves_nothing(guest):
    conversation, reply = sing(guest)
    wait_for(Token.objects.filter(message=reply).exists)
    guest.act(conversation, "delete")
    assert not Conversation.objects.filter(pk=conversation).exists()
    assert not Token.objects.filter(message=reply).exists()


@pytest.mark.parametrize(
    ("form", "cause"),
    [
        ({"text": "a\0"}, "NUL"),
        ({"text": "  "}, "Type a message"),
        ({"text": "a" * 50_001}, "50,000"),
        ({"text": "a", "temperature": "nan"}, "temperature"),
    ],
    ids=["NUL", "blank", "long", "NaN"],
)
def test_a_refused_message_saves_nothing(guest, form, cause):
    conversation = uuid4()
    response = guest.post(f"/c/{conversation}/send", data=form)
    assert (response.status_code, cause in response.text) == (400, True)
    assert not Conversation.objects.filter(pk=conversation).exists()
    guest.act(conversation, "send", text="Hi", max_new_tokens=1)

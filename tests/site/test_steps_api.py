import pytest

from tests.texts import STORY, TOLERANCE


def test_tokenize(member):
    tokens = member.call("/api/chat/tokenize", text="y is ?😊")["tokens"]
    assert [token["id"] for token in tokens] == [88, 318, 5633, 47249, 232]
    assert [token["label"] for token in tokens] == ["y", "␣is", "␣?", "\\xf0\\x9f\\x98", "\\x8a"]


def test_next_token_reads_the_last_n_tokens(member, gpt2, reference):
    found = member.call(
        "/api/chat/next-token", prompt=STORY, max_context_tokens=50, top_k=3, top_p=1
    )
    expected = reference.probs(gpt2.vocabulary.encode(STORY)[-50:])
    assert found["context_tokens"] == 50
    assert [c["prob"] > 0 for c in found["top_k"]] == [True] * 3 + [False] * 7
    assert sum(c["prob"] for c in found["top_k"]) == pytest.approx(1)
    for candidate in found["top_k"]:
        assert candidate["model_prob"] == pytest.approx(expected[candidate["id"]], abs=TOLERANCE)


def test_candidates_in_the_middle_of_a_character_have_labels(member):
    found = member.call("/api/chat/next-token", prompt="😊😊😊😊😊", temperature=0)
    assert (found["token_id"], found["token"], found["token_prob"]) == (47249, "", 1)
    assert all(c["label"].strip() and "\ufffd" not in c["label"] for c in found["top_k"])


def test_perplexity_is_of_the_end_of_the_text(member, gpt2, reference):
    found = member.call("/api/chat/perplexity", text=STORY, max_context_tokens=80)
    expected = reference.perplexity(gpt2.vocabulary.encode(STORY)[-80:])
    assert found == {"perplexity": pytest.approx(expected, rel=0.001), "context_tokens": 80}


def test_only_the_last_6000_characters_count(member):
    found = member.call("/api/chat/perplexity", text=" information" * 900, max_context_tokens=1024)
    assert found["context_tokens"] == 500


@pytest.mark.parametrize("text", ["", "Hi"])
def test_perplexity_is_undefined_under_two_tokens(member, text):
    assert member.call("/api/chat/perplexity", text=text)["perplexity"] is None


BAD_BODIES = [
    ('{"text": "a\\u0000b", "prompt": "a\\u0000b"}', "NUL"),
    ('{"text": "\\ud800", "prompt": "\\ud800"}', "surrogate"),
    ('{"text": "a",', "not valid JSON"),
    ("[" * 100_000, "not valid JSON"),
    ('{"text": 1, "prompt": 1}', "string"),
]
BAD_SETTINGS = ['"temperature": NaN', '"top_k": "many"', '"seed": -1', '"model": "\\u0000"']


def check_bad_input(client):
    conversation = client.open()
    steps = [f"/api/chat/{name}" for name in ("tokenize", "next-token", "perplexity")]
    for path in [*steps, f"/api/conversations/{conversation}/messages"]:
        for body, cause in BAD_BODIES:
            response = client.post(path, content=body)
            assert (response.status_code, cause in response.json()["detail"]) == (400, True), body
    for path in ("/api/conversations", "/api/chat/next-token"):
        for setting in BAD_SETTINGS:
            response = client.post(path, content=f'{{"prompt": "a", {setting}}}')
            assert response.status_code == 400
            assert setting.split('"')[1] in response.json()["detail"]
    assert client.messages(conversation) == []


def test_bad_input_is_a_clear_400(member):
    check_bad_input(member)


def test_a_conversation_needs_no_settings(member):
    assert member.post("/api/conversations").json()["settings"]["temperature"] == 0.3


def test_a_session_needs_its_csrf_token(server, guest):
    assert guest.call("/api/chat/tokenize", text="a")["tokens"][0]["id"] == 64
    del guest.headers["X-CSRFToken"]
    assert guest.post("/api/chat/tokenize", json={"text": "a"}).status_code == 403
    guest.cookies.clear()
    assert guest.post("/api/chat/tokenize", json={"text": "a"}).status_code == 401


def test_the_schema_lists_the_endpoints(guest):
    assert "/api/chat/next-token" in guest.get("/api/openapi.json").json()["paths"]
    assert "/v1/completions" in guest.get("/v1/openapi.json").json()["paths"]

import math
import time
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

from tests.texts import STORY, TOLERANCE


@pytest.fixture
def client(server, member):
    key = member.headers["Authorization"].split()[1]
    return openai.OpenAI(base_url=f"{server.url}/v1", api_key=key, max_retries=0, timeout=120)


def complete(client, prompt="Once upon a time", **options):
    return client.completions.create(model=options.pop("model", "gpt2"), prompt=prompt, **options)


def test_models(client):
    assert [model.id for model in client.models.list()][:2] == ["gpt2", "distilgpt2"]
    with pytest.raises(openai.NotFoundError) as error:
        complete(client, model="gpt-9")
    assert error.value.code == "model_not_found"
    with pytest.raises(openai.NotFoundError, match="has only"):
        client.embeddings.create(model="gpt2", input="a")


def test_greedy_text_is_that_of_transformers(client, gpt2, reference):
    ids = gpt2.vocabulary.encode("Once upon a time")
    for _ in range(12):
        ids.append(int(reference.probs(ids).argmax()))
    response = complete(client, temperature=0, max_tokens=12)
    assert response.choices[0].text == gpt2.vocabulary.decode(ids[4:])
    assert response.choices[0].finish_reason == "length"
    assert (response.usage.prompt_tokens, response.usage.total_tokens) == (4, 16)


def test_echo_scores_a_prompt(client, gpt2, reference):
    ids = gpt2.vocabulary.encode(STORY)
    choice = complete(client, ids, echo=True, max_tokens=0, logprobs=20).choices[0]
    expected, found = reference(ids).logits[0].softmax(-1), choice.logprobs
    assert (choice.text, found.token_logprobs[0], found.top_logprobs[0]) == (STORY, None, None)
    for i in range(1, len(ids)):
        assert math.exp(found.token_logprobs[i]) == pytest.approx(
            expected[i - 1, ids[i]].item(), abs=TOLERANCE
        )
        assert len(found.top_logprobs[i]) in (20, 21)
    assert STORY[found.text_offset[5] :].startswith(found.tokens[5])


def test_batches_and_samples_take_consecutive_seeds(client):
    choices = complete(client, ["One", "Two"], n=2, seed=4).choices
    singles = [
        complete(client, p, seed=s).choices[0].text for p in ([3198], [[7571]]) for s in (4, 5)
    ]
    assert [choice.text for choice in choices] == singles
    assert len(set(singles)) == 4


def test_a_stream_equals_the_whole(client):
    options = {"seed": 1, "logprobs": 3, "max_tokens": 20}
    whole = complete(client, **options)
    *chunks, last = complete(client, stream=True, stream_options={"include_usage": True}, **options)
    assert "".join(chunk.choices[0].text for chunk in chunks) == whole.choices[0].text
    logprobs = [
        p for c in chunks if c.choices[0].logprobs for p in c.choices[0].logprobs.token_logprobs
    ]
    assert logprobs == pytest.approx(whole.choices[0].logprobs.token_logprobs, abs=1e-4)
    assert (chunks[-1].choices[0].finish_reason, last.usage) == ("length", whole.usage)


@pytest.mark.parametrize("stream", [False, True])
def test_a_stop_may_fall_inside_a_token(client, stream):
    result = complete(client, "Monday, Tuesday,", temperature=0, stop=["day, Fri"], stream=stream)
    choices = [chunk.choices[0] for chunk in result] if stream else result.choices
    assert "".join(choice.text for choice in choices) == " Wednesday, Thurs"
    assert choices[-1].finish_reason == "stop"


def test_bias_and_penalties(client):
    def text(**options):
        return (
            complete(client, "ha ha ha ha ha ha", temperature=0, max_tokens=8, **options)
            .choices[0]
            .text
        )

    assert text() == " ha" * 8
    assert text(logit_bias={"13": 100}) == "." * 8
    assert 1 <= text(frequency_penalty=2).count(" ha") < 8
    assert text(extra_body={"repetition_penalty": 2, "penalty_rule": "classic"}).count(" ha") == 0
    assert (
        complete(client, "ha ha ha ha ha ha", max_tokens=8, extra_body={"top_k": 1}).choices[0].text
        == text()
    )


def test_end_of_text_has_a_logprob_but_no_text(client):
    choice = complete(client, logit_bias={"50256": 100}, logprobs=0).choices[0]
    assert (choice.text, choice.finish_reason, choice.logprobs.tokens) == (
        "",
        "stop",
        ["<|endoftext|>"],
    )


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"suffix": "x"}, "suffix"),
        ({"best_of": 3}, "best_of"),
        ({"extra_body": {"min_p": 0.1}}, "min_p"),
        ({"stop": ""}, "- stop: Value"),
        ({"logprobs": 21}, "logprobs"),
        ({"logit_bias": {"99999": 1}}, "logit_bias"),
        ({"prompt": [50257]}, "prompt"),
        ({"prompt": [1] * 1020}, "maximum context length"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(client, options, name):
    with pytest.raises(openai.BadRequestError, match=name):
        complete(client, **options)


@pytest.mark.parametrize("model", ["gpt2", "SmolLM2-135M-Instruct"])
def test_chat(client, model):
    messages = [{"role": "user", "content": "What is the capital of France?"}]
    options = {"model": model, "messages": messages, "temperature": 0, "max_tokens": 12}
    choice = client.chat.completions.create(**options, logprobs=True, top_logprobs=2).choices[0]
    chunks = list(client.chat.completions.create(**options, stream=True))
    assert choice.message.content.startswith("The capital of France is Paris.")
    assert "".join(chunk.choices[0].delta.content for chunk in chunks) == choice.message.content
    assert chunks[0].choices[0].delta.role == choice.message.role == "assistant"
    assert choice.logprobs.content[0].top_logprobs[0].token.strip() == "The"
    with pytest.raises(openai.BadRequestError, match="tools"):
        client.chat.completions.create(**options, tools=[{"type": "function"}])


@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_leaves_frees_its_place(client, stream):
    """One owner runs 16 choices at a time, so 128 long ones would hold up the next for minutes."""
    options = {"n": 128, "max_tokens": 1000, "logit_bias": {"50256": -100}}
    if stream:
        with complete(client, stream=True, **options) as chunks:
            next(chunks)
    else:
        with pytest.raises(openai.APITimeoutError):
            complete(client, timeout=1, **options)
    assert complete(client, timeout=60).choices


def test_a_backlog_is_refused_quickly(client):
    options = {"max_tokens": 1000, "logit_bias": {"50256": -100}, "stream": True}
    with complete(client, n=128, **options), ThreadPoolExecutor() as pool:
        pool.submit(complete, client, n=128, timeout=4, **options)
        time.sleep(2)
        with pytest.raises(openai.RateLimitError) as error:
            complete(client)
    assert error.value.response.headers["Retry-After"] == "5"

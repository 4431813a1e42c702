"""Real models on the fast path, against `transformers` in float32."""

import numpy as np
import pytest
import torch

from model_service import inspection, jobs, metrics
from model_service.download import fetch
from model_service.generation import Generation
from model_service.jobs import Read
from model_service.library import Library
from model_service.network import Network
from model_service.settings import Settings
from tests.conftest import Reference
from tests.texts import ENDLESS, STORY, TOLERANCE


def error(prediction, expected):
    return np.abs(np.exp(prediction.logprobs) - expected).max()


def every_position(ids):
    found = []
    for end in [*range(64, len(ids), 64), len(ids)]:
        found += (yield Read(ids[:end], outputs=end - len(found))).predictions
    return found


def worst_error(model, reference, ids):
    expected = reference(ids).logits[0].softmax(-1).numpy()
    predictions = model.submit("every", every_position(ids)).result()
    return max(error(*pair) for pair in zip(predictions, expected, strict=True))


def generate(model, owner, prompt, scored=False, **settings):
    choices = []
    settings = Settings(**{"seconds_per_token": 0} | settings)
    job = Generation(model.vocabulary, prompt, settings, 5, choices.append, scored=scored).run()
    return model.submit(owner, job), choices


@pytest.fixture(scope="module")
def story(gpt2):
    return gpt2.vocabulary.encode(STORY)


def test_every_position_of_a_full_window(gpt2, reference, story):
    words = STORY.split()
    ids = story + gpt2.vocabulary.encode(" ".join(sorted(words)) + STORY.upper() + STORY * 2)
    assert worst_error(gpt2, reference, ids[:1024]) < TOLERANCE


def test_batched_and_cached_equal_alone_to_the_bit(gpt2, reference, story):
    inputs = [story[i : 30 + 17 * i] for i in range(8)]
    alone = [gpt2.submit(f"alone{i}", jobs.predict(ids)).result() for i, ids in enumerate(inputs)]
    for _ in ("cold", "cached"):
        futures = [gpt2.submit(f"together{i}", jobs.predict(ids)) for i, ids in enumerate(inputs)]
        for ids, one, future in zip(inputs, alone, futures, strict=True):
            assert error(future.result(), reference.probs(ids)) < TOLERANCE
            if gpt2.network.kernel:
                assert np.array_equal(future.result().logprobs, one.logprobs)


@pytest.mark.parametrize(("mode", "pace"), [("stepped", 0), ("stepped", 0.02), ("exact", 0)])
def test_probabilities_and_perplexity_as_the_window_moves(gpt2, reference, story, mode, pace):
    settings = {"max_context_tokens": 40, "window_mode": mode, "seconds_per_token": pace}
    future, choices = generate(
        gpt2, f"{mode}{pace}", story[:35], True, max_new_tokens=20, **settings
    )
    future.result()
    ids = story[:35] + [choice.token_id for choice in choices]
    assert len({choice.window_start for choice in choices}) >= 3
    for choice in choices:
        context = Settings(**settings).window.cut(ids[: 35 + choice.index])
        assert error(choice.distribution.prediction, reference.probs(context)) < TOLERANCE
        assert choice.perplexity == pytest.approx(reference.perplexity(context), rel=0.001)


def test_perplexity_fresh_and_after_an_edit(gpt2, reference, story):
    for ids in (story, story[:-20] + story[:30], story[:50]):
        scores = gpt2.submit("editor", metrics.score(ids)).result()
        expected = reference.perplexity(ids)
        assert metrics.perplexity(scores.logprobs) == pytest.approx(expected, rel=0.001)


def test_true_logits_can_be_recovered(gpt2, reference, story):
    prediction = gpt2.submit("classic", jobs.predict(story[:20])).result()
    expected = reference(story[:20]).logits[0, -1].numpy()
    assert np.abs(prediction.logprobs + prediction.shift - expected).max() < 0.05


def test_guessing_changes_nothing(gpt2, monkeypatch):
    prompt, passes = gpt2.vocabulary.encode(f"{ENDLESS} again. " * 3), []
    extend = gpt2.network.extend
    monkeypatch.setattr(gpt2.network, "extend", lambda pieces: (passes.append(1), extend(pieces)))
    future, guessed = generate(gpt2, "guesser", prompt, max_new_tokens=30, temperature=0.7)
    future.result()
    assert len(passes) < 25
    future, paced = generate(
        gpt2, "plodder", prompt, max_new_tokens=30, temperature=0.7, seconds_per_token=0.01
    )
    future.result()
    assert [c.token_id for c in guessed] == [c.token_id for c in paced]


def check_inspection(model, reference, ids):
    found = model.submit("inspector", inspection.inspect(ids, 13, Settings())).result()
    output = reference(ids, output_attentions=True, output_hidden_states=True)
    expected = torch.stack(output.attentions)[:, 0, :, -1].numpy()
    assert np.abs(found.attention - expected).max() < TOLERANCE
    body = reference.model.base_model
    norm = body.ln_f if hasattr(body, "ln_f") else body.norm
    states = [norm(state[0, -1]) for state in output.hidden_states[1:-1]]
    lens = [*(reference.model.lm_head(state) for state in states), output.logits[0, -1]]
    for layer, logits in zip(found.lens, lens, strict=True):
        probs = logits.softmax(-1).numpy()
        assert layer.top[0][1] == pytest.approx(probs.max(), abs=TOLERANCE)
        for token, prob in [*layer.top, (13, layer.prob)]:
            assert prob == pytest.approx(probs[token], abs=TOLERANCE)
    real = model.submit("inspector", jobs.predict(ids)).result()
    assert found.lens[-1].top == [
        (token, pytest.approx(real.prob(token), abs=1e-5)) for token, _ in real.top(5)
    ]


def test_lens_and_attention(gpt2, reference, story):
    check_inspection(gpt2, reference, story[:90])


def test_removal(gpt2, reference, story):
    prediction = gpt2.submit("remover", inspection.without(story[:80], 10, 30)).result()
    assert error(prediction, reference.probs(story[:10] + story[30:80])) < TOLERANCE


def test_the_plain_torch_path(gpt2, reference, story):
    network = Network(fetch("openai-community/gpt2"), 50257, plain=True)
    network.key = "plain"
    plain = type(gpt2)(**vars(gpt2) | {"network": network})
    assert network.kernel is None
    assert worst_error(plain, reference, story) < 1e-4
    check_inspection(plain, reference, story[:40])


@pytest.mark.parametrize(
    "source",
    [
        "openai-community/gpt2-medium",
        "distilbert/distilgpt2",
        "HuggingFaceTB/SmolLM2-135M-Instruct",
    ],
)
def test_other_models(source, library, gpt2):
    others = Library([source], weight_bytes=10**10, cache_bytes=10**9)
    others.engine = library.engine
    model, reference = others.load(others.find(source).name).result(), Reference(source)
    ids = model.template.prompt([("user", STORY)])
    assert worst_error(model, reference, ids) < TOLERANCE
    check_inspection(model, reference, ids[:60])

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from transformers import RepetitionPenaltyLogitsProcessor

from model_service.sampling import Bias, Distribution, Prediction, draw_for, largest
from model_service.settings import Settings
from model_service.window import Window


def distribution(probs, context=(), shift=0.0, offsets=None, **settings):
    neutral = {"temperature": 1, "top_k": 100, "top_p": 1, "repetition_penalty": 1}
    prediction = Prediction(np.log(np.array(probs, np.float32)), shift)
    return Distribution(prediction, context, Settings(**neutral | settings), offsets)


@pytest.mark.parametrize(
    ("probs", "top_p", "kept"),
    [
        ([0.5, 0.35, 0.1, 0.05], 0.9, 3),
        ([0.5, 0.35, 0.1, 0.05], 1, 4),
        ([0.5, 0.35, 0.1, 0.05], 0.05, 1),
        ([0.3, 0.1, 0.1, 0.5], 0.8, 2),
    ],
)
def test_top_p_keeps_the_fewest_that_reach_it(probs, top_p, kept):
    assert len(distribution(probs, top_p=top_p).probs) == kept


def test_top_k_renormalises_and_the_cut_show_zero():
    candidates = distribution([0.1, 0.4, 0.3, 0.2], top_k=3).candidates()
    assert [c.id for c in candidates] == [1, 2, 3, 0]
    assert [c.prob for c in candidates] == pytest.approx([4 / 9, 3 / 9, 2 / 9, 0])


def test_top_p_works_on_what_top_k_kept():
    assert len(distribution([0.4, 0.3, 0.2, 0.1], top_k=2, top_p=0.55).probs) == 1


@pytest.mark.parametrize("temperature", [0, 1e-9, 1e-5])
def test_a_cold_draw_is_certain_and_keeps_the_models_own_probability(temperature):
    first, second, _ = distribution([0.2, 0.5, 0.3], temperature=temperature).candidates()
    assert (first.id, first.prob, second.prob) == (1, 1, 0)
    assert first.model_prob == pytest.approx(0.5)


def test_stages_run_penalty_then_temperature():
    found = distribution([0.5, 0.3, 0.2], [0, 0], repetition_penalty=2, temperature=0.5, top_k=2)
    stages = found.stages([0, 1, 2])
    assert stages["penalty"] == pytest.approx(np.array([0.25, 0.3, 0.2]) / 0.75)
    assert stages["temperature"] == pytest.approx(np.array([0.0625, 0.09, 0.04]) / 0.1925)
    assert stages["top_k"] == stages["top_p"] == pytest.approx([0.0625 / 0.1525, 0.09 / 0.1525, 0])


@pytest.mark.parametrize("shift", [-87.0, 1.0])
def test_the_classic_penalty_is_the_one_in_transformers(shift):
    probs, seen = [0.5, 0.3, 0.2], [0, 2]
    logits = torch.tensor([probs]).log() + shift
    expected = RepetitionPenaltyLogitsProcessor(1.12)(torch.tensor([seen]), logits).softmax(-1)
    found = distribution(probs, seen, shift, repetition_penalty=1.12, penalty_rule="classic")
    assert found.stages([0, 1, 2])["penalty"] == pytest.approx(expected[0].tolist(), rel=1e-4)


def test_openai_penalties_count_generated_tokens():
    assert Bias({7: 1}, presence=0.5, frequency=0.25).offsets([7, 7, 8]) == {7: 0, 8: -0.75}


def test_a_draw_picks_by_cumulative_probability():
    found = distribution([0.2, 0.5, 0.3])
    assert [found.pick(draw) for draw in (0, 0.49, 0.51, 0.79, 0.81, 0.999999)] == [
        1,
        1,
        2,
        2,
        0,
        0,
    ]


def test_draws_are_uniform_and_fixed_for_stored_seeds():
    draws = [draw_for(seed, index) for seed in range(40) for index in range(50)]
    assert len(set(draws)) == 2000
    assert np.histogram(draws, 4, (0, 1))[0] == pytest.approx([500] * 4, abs=70)
    assert draw_for(0, 0) == pytest.approx(0.6369616873214543)


@given(st.integers(0, 1000), st.integers(1, 5000), st.integers(1, 3000))
def test_largest_is_a_stable_sort(seed, size, count):
    values = np.random.default_rng(seed).integers(-150, 150, size).astype(np.float32)
    assert largest(values, count).tolist() == np.argsort(-values, kind="stable")[:count].tolist()


@given(st.integers(1, 1024), st.integers(1, 5000))
def test_the_window_holds_the_end_and_moves_when_it_says(size, length):
    window = Window(size)
    start, room = window.start(length), window.room(length)
    assert min(length, size - window.stride + 1) <= length - start <= size
    assert window.start(length + room) == start < window.start(length + room + 1)
    assert Window(size, "exact").start(length) == max(0, length - size)


def test_the_default_window_moves_by_75():
    assert [Settings().window.start(n) for n in (300, 301, 375, 376)] == [0, 75, 75, 150]


def test_settings_are_clamped():
    settings = Settings(
        temperature=9, top_p=0, top_k=0, max_new_tokens=10**9, max_context_tokens=2000
    )
    assert (settings.temperature, settings.top_p, settings.top_k) == (2, 0.05, 1)
    assert (settings.max_new_tokens, settings.max_context_tokens) == (500, 1024)


@pytest.mark.parametrize("value", [float("nan"), float("inf"), "warm"])
def test_what_is_not_a_number_is_refused(value):
    with pytest.raises(ValidationError):
        Settings(temperature=value)

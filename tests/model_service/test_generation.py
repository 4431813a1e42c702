"""The generation job against a scripted model, which needs no engine."""

import numpy as np
import pytest

from model_service.generation import Ending, Generation
from model_service.jobs import Reading
from model_service.sampling import Prediction
from model_service.settings import Settings

EOS = 50256


def play(gpt2, script, settings=None, on_token=None, **options):
    """The ending, and each emitted text with the number of tokens written by then."""
    ids = [*gpt2.vocabulary.encode(script), EOS]
    shown = []

    def emit(choice):
        shown.append((choice.text, len(generation.ids)))
        if on_token:
            on_token(generation, choice)

    settings = Settings(**{"seconds_per_token": 0.01, "repetition_penalty": 1} | (settings or {}))
    generation = Generation(
        gpt2.vocabulary, [13], settings, 1, emit, gpt2.template.stops, looks_ahead=True, **options
    )
    job = generation.run()
    try:
        next(job)
        while True:
            logprobs = np.full(50257, -50, np.float32)
            logprobs[ids[len(generation.ids)]] = 0
            job.send(Reading([Prediction(logprobs)]))
    except StopIteration as end:
        return end.value, shown


@pytest.mark.parametrize("marker", ["\nUser:", "\nCharlesGPT:", "\n\nUser:"])
def test_no_part_of_a_marker_is_ever_emitted(gpt2, marker):
    assert play(gpt2, f" Hi{marker} more") == (Ending.MARKER, [(" Hi", 1)])


def test_held_text_appears_when_it_is_no_marker(gpt2):
    _, shown = play(gpt2, " Hi\nUser manual")
    assert shown == [(" Hi", 1), ("\n", 4), ("User", 4), (" manual", 4)]


def test_held_text_appears_at_the_end(gpt2):
    ending, shown = play(gpt2, " Hi\nUser")
    assert (ending, [text for text, _ in shown]) == (Ending.EOS, [" Hi", "\n", "User"])


def test_a_marker_cut_by_max_new_tokens_is_still_left_out(gpt2):
    assert play(gpt2, " Hi\nUser: x", {"max_new_tokens": 3}) == (Ending.MARKER, [(" Hi", 1)])
    assert play(gpt2, " Hi\nUser x", {"max_new_tokens": 2}) == (
        Ending.LENGTH,
        [(" Hi", 1), ("\n", 4)],
    )


def test_generated_characters_arrive_whole(gpt2):
    _, shown = play(gpt2, "😊 日本語 naïve café")
    assert "".join(text for text, _ in shown) == "😊 日本語 naïve café"


def test_a_step_is_one_token_even_after_holding_back(gpt2):
    assert play(gpt2, "\nUser manual", steps=1) == (Ending.STEPPED, [("\n", 3)])


def test_a_continued_reply_notices_a_marker_that_it_had_begun(gpt2):
    assert play(gpt2, " Hi\nUser: x", ids=gpt2.vocabulary.encode(" Hi\n")) == (Ending.MARKER, [])


def test_forced_tokens_have_no_draw(gpt2):
    seen = []
    play(gpt2, " a b c", forced=[262], on_token=lambda _, c: seen.append((c.text, c.draw is None)))
    assert seen == [(" the", True), (" b", False), (" c", False)]


def test_new_settings_apply_from_the_next_token(gpt2):
    seen = []

    def narrow(generation, choice):
        seen.append(choice.context_tokens)
        if choice.index == 2:
            generation.settings = generation.settings.but(max_context_tokens=2, max_new_tokens=5)

    assert play(gpt2, " a b c d e f g", on_token=narrow)[0] == Ending.LENGTH
    assert seen == [1, 2, 3, 2, 2]

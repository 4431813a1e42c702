from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoTokenizer

from model_service.download import fetch
from model_service.library import read_template
from model_service.template import PRIMER


def test_a_character_split_over_tokens_shows_whole(gpt2):
    vocabulary = gpt2.vocabulary
    assert vocabulary.encode("😊") == [47249, 232]
    assert vocabulary.texts([47249, 232]) == ["", "😊"]
    assert [vocabulary.label(47249), vocabulary.label(232)] == ["\\xf0\\x9f\\x98", "\\x8a"]
    assert vocabulary.decode([47249, 262]) == " the"


def test_spaces_before_punctuation_are_kept(gpt2):
    assert gpt2.vocabulary.encode("y is ?") == [88, 318, 5633]
    assert gpt2.vocabulary.decode([88, 318, 5633]) == "y is ?"


def test_a_typed_end_of_text_is_plain_text(gpt2):
    assert 50256 not in gpt2.vocabulary.encode("<|endoftext|>")


def test_every_token_has_a_visible_label(gpt2):
    labels = [gpt2.vocabulary.label(token) for token in range(50257)]
    assert all(label.strip() and "\ufffd" not in label for label in labels)
    assert [labels[token] for token in (198, 197, 220, 50256)] == ["↵", "→", "␣", "<EOS>"]


@given(text=st.text(st.characters(exclude_characters="\0", codec="utf-8")))
def test_any_text_round_trips(gpt2, text):
    assert gpt2.vocabulary.decode(gpt2.vocabulary.encode(text)) == text


def test_the_plain_prompt_is_the_specified_text(gpt2):
    text = f"User: Introduce yourself\nCharlesGPT: {PRIMER}\nUser: Hi there\nCharlesGPT:"
    assert len(gpt2.template.opening_ids) == 118
    assert gpt2.template.prompt([("user", "Hi there")]) == gpt2.vocabulary.encode(text)


def test_an_instruction_tuned_model_uses_its_own_template():
    folder = fetch("HuggingFaceTB/SmolLM2-135M-Instruct")
    template, tokenizer = read_template(folder), AutoTokenizer.from_pretrained(folder)
    turns = [("user", "Hi"), ("assistant", "Hello."), ("user", "What is 2 + 2?")]
    for messages in (turns, [("system", "Be brief."), *turns]):
        chat = [{"role": role, "content": text} for role, text in messages]
        expected = tokenizer.apply_chat_template(chat, add_generation_prompt=True)["input_ids"]
        assert template.prompt(messages) == expected

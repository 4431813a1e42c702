"""The inspector, what-if branches, replay and sharing."""

import re

import pytest
from playwright.sync_api import expect

from chat.rendering.formats import percent
from tests.browser.acts import (
    REPLY,
    ask,
    finish,
    ids,
    press,
    shown,
    slide,
    start_singing,
    stored,
    tokens,
)
from tests.texts import STORY, TOLERANCE


@pytest.fixture
def paris(page):
    """The inspector, open on the answer."""
    ask(page, "What is the capital of France?")
    tokens(page).filter(has_text="Paris").click()
    expect(page.locator(".subject b")).to_have_text("␣Paris")
    return page


def test_how_it_was_chosen_and_walking_by_keyboard(paris):
    record = stored(paris).tokens.get(text=" Paris")
    expect(paris.locator(".verdict")).to_contain_text(percent(record.model_prob))
    expect(paris.locator(".stages .chosen td").last).to_have_text("100%")
    paris.click("#lens summary")
    expect(paris.locator(".lens .rise").last).to_have_text(percent(record.model_prob))
    for _ in range(12):
        paris.press("#transcript", "ArrowLeft")
    expect(paris.locator(".subject b")).to_have_text("␣France")
    expect(paris.locator(".figures")).to_contain_text("bits")
    expect(paris.locator(".lens")).to_be_visible()
    paris.keyboard.press("Escape")
    expect(paris.locator("#inspector")).to_be_hidden()


def test_the_primer_the_draft_and_a_live_token_can_be_inspected(page):
    expect(page.locator("#tail")).to_contain_text("Python")
    page.locator(".t").first.click()
    expect(page.locator("#inspection")).to_contain_text("nothing comes before it")
    page.locator("#tail .t").last.click()
    expect(page.locator(".subject b")).to_have_text("?")
    page.click("#close-inspector")
    start_singing(page, max_new_tokens=200)
    tokens(page).nth(2).click()
    expect(page.locator(".stages")).to_be_visible()
    page.click("#stop")


def test_the_inspector_stays_only_while_its_token_does(page):
    expect(page.locator("#tail")).to_contain_text("Python")
    page.locator("#tail .t").last.click()
    page.fill("#draft", "Bananas are yellow fruit")
    expect(page.locator("#inspector")).to_be_hidden()
    start_singing(page, max_new_tokens=200)
    tokens(page).first.click()
    page.click("#pause")
    finish(page)
    expect(page.locator(".selected")).to_have_count(1)
    expect(page.locator(".stages")).to_be_visible()


def test_attention_is_painted_without_the_sink(paris, reference):
    reply = stored(paris)
    context = reply.context_of(reply.tokens.get(text=" Paris"))
    expected = reference(context, output_attentions=True).attentions[9][0, 8, -1]
    paris.click("#attention summary")
    paris.select_option("#layer", "10")
    paris.select_option("#head", "9")
    paint = paris.locator("#transcript .t").evaluate_all(
        "chips => chips.map(c => +c.style.getPropertyValue('--attention'))"
    )
    assert paint[int(expected[1:].argmax()) + 1] == 1
    sink = float(paris.locator("#sink").text_content()[:-1]) / 100
    assert sink == pytest.approx(expected[0].item(), abs=TOLERANCE)


def test_removing_messages(paris, gpt2, reference):
    reply = stored(paris)
    record = reply.tokens.get(text=" Paris")
    paris.click("#mattered summary")
    paris.select_option("[name=unit]", "message")
    paris.click("#mattered >> text=Run")
    expect(paris.locator("#removal")).to_contain_text("Finished.")
    row = paris.locator(".removal tr", has_text="User: What is the capital of France?")
    context = reply.context_of(record)
    expected = reference.probs(context[:118] + context[128:])[record.token_id]
    assert float(row.locator("td").first.text_content()[:-1]) / 100 == pytest.approx(
        expected, abs=TOLERANCE
    )
    paris.select_option("[name=rival]", index=1)
    paris.click("#mattered >> text=Run")
    expect(paris.locator(".removal thead")).to_contain_text("Lead")


def test_removal_can_be_cancelled(page):
    ask(page, STORY * 3, max_context_tokens=1024, max_new_tokens=1)
    page.locator(".message.user[id] .t").last.click()
    page.click("#mattered summary")
    page.click("#mattered >> text=Run")
    rows = page.locator(".removal tbody tr")
    expect(rows.first).to_be_visible()
    page.click("#cancel-removal")
    count = rows.count()
    page.wait_for_timeout(1500)
    assert rows.count() == count < 30


def test_what_if_then_compare(paris):
    original = shown(paris)
    paris.locator(".stages button").first.click()
    expect(paris.locator(".t.forced")).to_have_count(1)
    finish(paris)
    paris.locator(".t.forced").click()
    paris.fill("[name=forced]", " Rome")
    paris.press("[name=forced]", "Enter")
    expect(paris.locator(".versions")).to_contain_text("3 / 3")
    assert shown(paris).startswith(" The capital of France is Rome")
    press(paris, "Compare")
    paris.select_option("[name=with]", label="Branch 1")
    expect(paris.locator(".differs")).to_have_text([" Rome", " Paris"])
    paris.locator(".compare >> text=Use").last.click()
    expect(paris.locator(f"{REPLY} .body")).to_have_text(original)
    expect(paris.locator("#dialog")).to_be_hidden()


def test_regenerate_and_edit_overwrite_nothing(page):
    ask(page, "Name a fruit.", max_new_tokens=5, seed=1)
    slide(page, seed=2, temperature=1.5)
    press(page, "Regenerate")
    expect(page.locator(".versions")).to_contain_text("2 / 2")
    press(page, "Compare")
    expect(page.locator(".differences")).to_have_text(
        ["Temperature 1.5 Seed 2", "Temperature 0.0 Seed 1"]
    )
    page.keyboard.press("Escape")
    page.click("text=Edit")
    page.fill("[name=edited]", "Name a city.")
    page.click("text=Send as a new branch")
    question = page.locator(".message.user[id]")
    expect(question).to_contain_text("Name a city.")
    finish(page)
    question.get_by_label("Previous branch").click()
    expect(question).to_contain_text("Name a fruit.")
    assert stored(page).conversation.messages.count() == 5


def test_eight_replies_as_a_tree(page):
    ask(page, "Name a fruit.", max_new_tokens=6, seed=10, temperature=1)
    first = stored(page)
    press(page, "Draw 8")
    expect(page.locator("#dialog-title")).to_have_text("Where 8 replies part")
    drawn = list(first.parent.children.exclude(pk=first.pk))
    assert [reply.seed for reply in drawn] == list(range(10, 18))
    assert drawn[0].text == first.text
    roots = page.locator(".tree > ul > li > .limb .odds").all_text_contents()
    assert sum(int(re.search(r"×(\d)", odds)[1]) for odds in roots) == 8
    assert len(roots) == len({tuple(reply.token_ids[:1]) for reply in drawn})
    page.locator(".tree >> text=Use").last.click()
    expect(page.locator(".versions")).not_to_contain_text("1 / 9")


def test_the_scrubber_drives_the_highlight_and_panels(page, reference):
    start_singing(page, max_context_tokens=40, max_new_tokens=24, seconds_per_token=0)
    finish(page)
    reply = stored(page)
    page.click("#perplexity summary")
    press(page, "Replay")
    expect(page.locator("#replay")).to_be_visible()
    for record in (reply.tokens.get(index=2), reply.tokens.get(index=20)):
        page.fill("#replay input", str(record.index))
        context = reply.context_of(record)
        expect(page.locator(".bars .chosen")).to_have_attribute("value", str(record.token_id))
        expect(page.locator("#perplexity strong")).to_have_text(
            f"{reference.perplexity(context):.1f}"
        )
        assert ids(page, ".message:not(.outside) .t:not(.outside)")[: len(context)] == context
        expect(page.locator(".future")).to_have_count(23 - record.index)
    page.click("#play")
    expect(page.locator("#replay output")).to_have_text("24 of 24")


def test_a_link_opens_at_a_token_and_a_member_copies_it(paris, open_page):
    paris.click("text=Share a link to this token")
    paris.click("text=Create a link")
    reader = open_page(paris.locator("#dialog input").input_value())
    expect(reader.locator(".subject b")).to_have_text("␣Paris")
    expect(reader.locator("#composer")).to_be_hidden()
    reader.click("text=Sign in to copy")
    reader.click("text=Sign up")
    for name, value in {
        "username": "reader",
        "password1": "a long phrase",
        "password2": "a long phrase",
    }.items():
        reader.fill(f"[name={name}]", value)
    reader.click("button.primary")
    reader.click("text=Copy to my account")
    expect(reader.locator("#composer")).to_be_visible()
    assert (stored(reader).text, stored(reader).conversation.owner.username) == (
        shown(paris),
        "reader",
    )


def test_export_and_import(paris, open_page):
    paris.click("[popovertarget=menu]")
    with paris.expect_download() as download:
        paris.click("text=as JSON")
    other = open_page()
    other.set_input_files("[type=file]", download.value.path())
    expect(other.locator(f"{REPLY} .body")).to_have_text(shown(paris))

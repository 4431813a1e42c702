import time
from datetime import timedelta

import pytest
from django.utils import timezone
from playwright.sync_api import expect

from chat.models import Message, Token
from model_service.settings import Settings
from tests.browser.acts import (
    REPLY,
    ask,
    finish,
    ids,
    press,
    send,
    shown,
    slide,
    start_singing,
    stored,
    tokens,
    window_ids,
)
from tests.server import Server, wait_for
from tests.texts import MARKUP, STORY


def test_a_first_visit_mirrors_the_prompt_and_gets_a_reply(page, gpt2):
    asked = gpt2.template.prompt([("user", "What is Python?")])
    expect(page.locator("#tail")).to_contain_text("What is Python?")
    assert ids(page) == asked[: -len(gpt2.template.labels["assistant"])]
    slide(page, seconds_per_token=0.05, temperature=0)
    page.dblclick("#send")
    expect(page.locator(f"{REPLY} .g").nth(3)).to_be_attached()  # The primer has none of these.
    finish(page)
    expect(page.locator("#tail")).to_contain_text("User:")
    reply = stored(page)
    assert (reply.status, reply.conversation.messages.count()) == ("done", 2)
    assert ids(page) == asked + reply.token_ids + gpt2.template.labels["user"]
    expect(page.locator("#announcer")).to_contain_text(reply.text)
    page.goto("/")
    page.click("#list a:has-text('What is Python?')")
    assert shown(page) == reply.text
    expect(page.locator("#seconds_per_token")).to_have_value("0.05")
    page.click("#reset")
    wait_for(lambda: stored(page).conversation.settings == Settings().model_dump())


def test_typed_text_stays_text(page):
    text = f"{MARKUP} 😊 日本語 naïve café"
    ask(page, text, max_new_tokens=2)
    for _ in ("live", "stored"):
        assert page.locator(".message.user[id] .body").text_content() == f" {text}"
        assert page.title().startswith(MARKUP)
        assert page.locator("#app script").count() == 0
        page.reload()
    part = page.locator('.t[data-id="30325"]')
    assert part.get_attribute("title").startswith("␣\\xf0\\x9f\\x98")
    assert part.bounding_box()["width"] > 0


def test_a_reply_survives_a_reload_and_shows_in_a_second_tab(page):
    start_singing(page, max_new_tokens=200)
    other = page.context.new_page()
    other.goto(page.url)
    page.reload()
    expect(tokens(page).nth(11)).to_be_attached()
    other.click("#stop")
    finish(other)
    finish(page)
    text = stored(page).text
    time.sleep(0.7)
    assert shown(page) == shown(other) == stored(page).text == text
    assert stored(page).status == "stopped"
    send(page, "More")
    expect(other.locator("#messages > *")).to_have_count(6)
    slide(page, top_k=7)
    expect(other.locator("#top_k")).to_have_value("7")
    page.click("#stop")


def test_pause_step_pick_and_continue(page):
    page.click("#top-k summary")
    start_singing(page, max_new_tokens=20)
    page.click("#pause")
    expect(page.locator(f"{REPLY} .summary")).to_contain_text("Paused")
    count = tokens(page).count()
    page.click("#step")
    expect(tokens(page)).to_have_count(count + 1)
    third = page.locator(".bars button").nth(2)
    expect(third).to_be_enabled()
    picked = third.get_attribute("value")
    third.click()
    expect(page.locator(".t.forced")).to_have_attribute("data-id", picked)
    finish(page)
    slide(page, seconds_per_token=0)
    page.click("#continue")
    wait_for(lambda: stored(page).status == "done")


@pytest.mark.parametrize("size", [1, 100])
def test_the_highlight_is_the_true_window(page, size):
    ask(page, STORY, max_context_tokens=size, max_new_tokens=3)
    expect(page.locator("#tail")).to_contain_text("User:")
    for wanted in (size, 64):
        slide(page, max_context_tokens=wanted)
        window = Settings(max_context_tokens=wanted).window.cut(ids(page))
        expect(page.locator("#window-count")).to_have_text(
            f"Window: {len(window)} of {wanted} tokens"
        )
        assert window_ids(page) == window


def test_reading_is_not_disturbed_by_a_reply(open_page):
    page = open_page(height=450)
    transcript = page.locator("#transcript")
    gap = "t => t.scrollHeight - t.scrollTop - t.clientHeight"
    start_singing(page, max_new_tokens=500, seconds_per_token=0.05)
    transcript.evaluate(
        "t => { t.scrollTop = 40; getSelection().selectAllChildren(t.querySelector('.body')) }"
    )
    expect(tokens(page).nth(tokens(page).count() + 40)).to_be_attached()
    assert transcript.evaluate("t => [t.scrollTop, String(getSelection())]") == [
        40,
        " Introduce yourself",
    ]
    transcript.evaluate("t => { getSelection().empty(); t.scrollTop = t.scrollHeight }")
    expect(tokens(page).nth(tokens(page).count() + 70)).to_be_attached()
    assert transcript.evaluate(gap) < 30
    page.click("#stop")


def test_only_a_plain_enter_sends(page):
    before = Message.objects.count()
    page.fill("#draft", "one")
    for composing in ({"isComposing": True}, {"keyCode": 229}):
        page.dispatch_event("#draft", "keydown", {"key": "Enter"} | composing)
    page.press("#draft", "Shift+Enter")
    page.keyboard.type("two")
    expect(page.locator("#tail")).to_contain_text("two")
    assert Message.objects.count() == before
    page.press("#draft", "Enter")
    expect(page.locator(".message.user[id] .body")).to_have_text(" one\ntwo")
    page.click("#stop")


def test_a_refused_message_is_explained_and_kept(page):
    page.fill("#draft", "My words")
    page.fill("#seed", "lucky")
    page.click("#send")
    expect(page.locator("#notice")).to_contain_text("seed")
    page.reload()
    expect(page.locator("#draft")).to_have_value("My words")


def test_rename_search_and_delete(page):
    ask(page, "Tell me about pears", max_new_tokens=1)
    page.fill("#title", "Fruit")
    page.press("#title", "Enter")
    expect(page.locator("#list")).to_have_text("Fruit")
    page.fill("[name=q]", "plums")
    expect(page.locator("#list")).to_have_text("Nothing matches.")
    page.on("dialog", lambda dialog: dialog.accept())
    page.click("[popovertarget=menu]")
    page.click("text=Delete")
    expect(page.locator("#list")).to_contain_text("will be kept here")


def test_another_model_brings_its_own_template(page):
    ask(page, "What is the capital of France?")
    page.select_option("#model", "SmolLM2-135M-Instruct")
    expect(page.locator("#messages")).to_contain_text("<|im_start|>system", timeout=300_000)
    press(page, "Regenerate")
    expect(page.locator(f"{REPLY} .summary")).to_contain_text("SmolLM2", timeout=300_000)
    reply = stored(page)
    assert ids(page, "#messages .t") == reply.prompt_ids + reply.token_ids
    press(page, "Previous branch")
    expect(page.locator("#model")).to_have_value("gpt2")
    expect(page.locator("#messages")).to_contain_text("Introduce yourself")


def test_a_killed_server_leaves_an_interrupted_reply(open_page, tmp_path):
    with Server(tmp_path) as server:
        page = open_page(url=server.url)
        start_singing(page, at_least=8, max_new_tokens=200)
        server.process.kill()
        expect(page.locator("#notice")).to_contain_text("Reconnecting")
        server.start()
        expect(page.locator(f"{REPLY} .summary")).to_contain_text("Interrupted")
        kept, count = shown(page), tokens(page).count()
        assert count >= 3
        page.click("#continue")
        expect(tokens(page).nth(count + 2)).to_be_attached()
        assert shown(page).startswith(kept)


def test_on_a_phone_the_sides_are_drawers(open_page):
    page = open_page(width=390, height=780)
    page.click("#top-k summary")
    page.click("text=Settings >> visible=true")
    slide(page, seconds_per_token=0)
    page.keyboard.press("Escape")
    send(page, "Hi")
    finish(page)
    for box in ("html", "main"):
        assert page.locator(box).evaluate("box => box.scrollWidth") <= 390
    page.get_by_role("button", name="Conversations").click()
    expect(page.locator("#list a")).to_be_visible()


@pytest.mark.parametrize(("path", "call"), [("/api", "chat/next-token"), ("/v1", "completions")])
def test_the_api_references_list_calls_and_fields(open_page, path, call):
    page = open_page(f"{path}/docs")
    page.locator("li", has_text=f"POST {path}/{call}").get_by_role("link").first.click()
    expect(page.locator(":target + ul")).to_contain_text("temperature")


def test_a_waiting_reply_shows_its_place_in_the_queue(open_page):
    """The replies are made to look as if a busy node held them."""
    pages = [open_page(), open_page()]
    for page in pages:
        ask(page, "Hi", max_new_tokens=1)
    waiting = Message.objects.filter(pk__in=[stored(page).pk for page in pages])
    Token.objects.filter(message__in=waiting).delete()
    later = timezone.now() + timedelta(minutes=1)
    waiting.update(status="queued", ending="", text="", token_ids=[], lease_until=later)
    try:
        page.reload()
        expect(page.locator(f"{REPLY} .queue")).to_have_text("It is 2nd in the queue.")
        waiting.filter(pk=stored(pages[0]).pk).update(status="stopped")
        expect(page.locator(f"{REPLY} .queue")).to_have_text("It is 1st in the queue.")
    finally:
        waiting.update(status="stopped")
    finish(page)

"""Accessibility and layout. The memory pages are checked where they are filled."""

import secrets

from playwright.sync_api import expect

from accounts.models import User
from tests.browser.acts import ask, press, stored, tokens
from tests.browser.checks import check_page
from tests.people import PASSWORD


def test_a_visitors_pages(page):
    for path in ("/", "/experiments/", "/accounts/login/", "/accounts/signup/", "/accounts/data/"):
        page.goto(path)
        check_page(page)
    for path in ("/memory/", "/nowhere", "/accounts/password/reset/x/y/", "/api/docs", "/v1/docs"):
        page.goto(path)
        check_page(page)


def test_the_guides_diagrams_are_live(page):
    page.get_by_label("More on top-p").evaluate("link => link.target = ''")
    page.get_by_label("More on top-p").click()
    expect(page.locator(".bars li")).to_have_count(10)
    expect(page.locator("#top_p")).to_be_in_viewport()
    page.fill("[name=top_k]", "2")
    expect(page.locator(".bars button:not(.cut)")).to_have_count(2)
    page.fill("#bpe [name=text]", "cat")
    expect(page.locator(".merges li")).to_have_count(3)
    expect(page.locator(".merges li").last).to_be_visible()
    page.fill("#losses input", "One two three")
    expect(page.locator(".losses li")).to_have_count(3)
    check_page(page)


def test_the_chat_with_everything_open(page):
    page.goto("/experiments/")
    page.get_by_role("button", name="Break a loop").click()
    expect(page.locator("#experiment")).to_contain_text("Predict.")
    ask(page, "Hello", max_new_tokens=5)
    for summary in page.locator(".panel summary").all():
        summary.click()
    expect(page.locator(".sky .waiting")).to_be_hidden()
    check_page(page)
    tokens(page).first.click()
    for summary in ("#lens", "#attention", "#mattered"):
        page.click(f"{summary} summary")
    check_page(page)
    page.click("#close-inspector")
    press(page, "Draw 8")
    expect(page.locator(".tree")).to_be_visible()
    check_page(page)
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Share").click()
    page.get_by_role("button", name="Create a link").click()
    link = page.locator("#dialog input").input_value()
    check_page(page)
    page.goto(link)
    check_page(page)


def test_the_pages_of_staff(page):
    user = User.objects.create_superuser(f"head-{secrets.token_hex(4)}", password=PASSWORD)
    ask(page, "Hello", max_new_tokens=2)
    reply = stored(page)
    page.goto("/staff/")
    page.fill("[name=login]", user.username)
    page.fill("[name=password]", PASSWORD)
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Create a link").click()
    expect(page.get_by_label("The link")).to_be_visible()
    check_page(page)
    admin = ("", "chat/conversation/", f"chat/conversation/{reply.conversation_id}/change/")
    for path in (
        "/accounts/",
        "/accounts/data/",
        "/accounts/password/change/",
        *(f"/admin/{page}" for page in admin),
    ):
        page.goto(path)
        check_page(page)

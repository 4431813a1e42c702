"""What a person does on the chat page."""

from playwright.sync_api import expect

from chat.models import Message
from tests.texts import ENDLESS

REPLY = "#messages > :last-child"


def slide(page, **settings):
    for name, value in settings.items():
        page.fill(f"#{name}", str(value))


def send(page, text, adds=2):
    before = page.locator("#messages > *").count()
    page.fill("#draft", text)
    page.click("#send")
    expect(page.locator("#messages > *")).to_have_count(before + adds)


def finish(page):
    expect(page.locator("[data-status=queued], [data-status=generating]")).to_have_count(0)
    expect(page.locator("#app")).not_to_have_attribute("data-status", "live")


def ask(page, text, adds=2, **settings):
    slide(page, **{"seconds_per_token": 0, "temperature": 0} | settings)
    send(page, text, adds)
    finish(page)


def start_singing(page, at_least=3, **settings):
    slide(page, temperature=0, repetition_penalty=1, **settings)
    send(page, ENDLESS)
    expect(tokens(page).nth(at_least - 1)).to_be_attached()


def tokens(page):
    return page.locator(f"{REPLY} .body .t")


def shown(page):
    return page.locator(f"{REPLY} .body").text_content()


def stored(page):
    return Message.objects.get(pk=page.locator(REPLY).get_attribute("id")[1:])


def ids(page, selector="#transcript .t"):
    return page.locator(selector).evaluate_all("chips => chips.map(chip => +chip.dataset.id)")


def window_ids(page):
    return ids(page, "#transcript .message:not(.outside) .t:not(.outside)")


def press(page, name):
    page.locator(REPLY).get_by_role("button", name=name, exact=True).click()

"""One walk through documents, recall and the lab, since each of the worker's jobs takes a while."""

from playwright.sync_api import expect

from memory.models import Run
from tests.browser.acts import ask, ids, stored
from tests.browser.checks import check_page
from tests.memory.stories import story
from tests.texts import MARKUP

SLOW = 240_000


def test_documents_reach_the_chat_and_the_lab(open_page):
    page = open_page("/memory/")
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_label("The collection's name").fill("Diary")
    page.get_by_role("button", name="New collection").click()
    diary = "\n".join([*story(30), f"Ada: The spare key is under the flowerpot. {MARKUP}"])
    files = {"diary.txt": diary, "empty.md": " ", "broken.pdf": "Not a PDF"}
    page.locator("[type=file]").set_input_files(
        [{"name": n, "mimeType": "text/plain", "buffer": t.encode()} for n, t in files.items()]
    )
    expect(page.locator("#notice")).to_contain_text("empty.md was not added. It is empty.")
    expect(page.locator("#documents")).to_contain_text("It is damaged", timeout=SLOW)
    expect(page.locator("#documents")).to_contain_text("Adopted", timeout=SLOW)
    collection = page.url
    check_page(page)

    page.get_by_role("link", name="Open the lab").click()
    page.get_by_role("button", name="Start a run").click()
    page.get_by_role("button", name="Cancel").click()
    page.get_by_role("button", name="Resume").click()
    expect(page.locator("#runs")).to_contain_text("epoch 50", timeout=SLOW)
    expect(page.locator("figure polyline")).to_have_count(6)
    check_page(page)
    page.locator("#runs [type=checkbox]").uncheck()
    expect(page.locator("figure polyline")).to_have_count(0)

    chat = page.context.new_page()
    chat.goto("/")
    chat.get_by_role("switch", name="Memory").check()
    chat.get_by_label("Diary").check()
    expect(chat.locator(".recall-hint")).to_be_visible()
    ask(chat, "Where is the spare key?", adds=3)
    expect(chat.locator(".notes .body")).to_contain_text("under the flowerpot")
    reply = stored(chat)
    assert ids(chat, "#messages .t") == reply.prompt_ids + reply.token_ids
    chat.reload()
    check_page(chat)
    expect(chat.get_by_label("Diary")).to_be_checked()
    chat.get_by_role("link", name="diary.txt").click()
    expect(chat.locator(":target")).to_contain_text(MARKUP[:8])
    check_page(chat)

    page.goto(Run.objects.get(collection__name="Diary").get_absolute_url())
    expect(page.locator(".scatter circle").first).to_be_attached(timeout=SLOW)
    page.locator(".scatter").first.hover()
    expect(page.locator("#pointed")).to_contain_text(": ")
    page.get_by_label("Colour by").select_option("speaker")
    expect(page.locator("#maps .legend")).to_contain_text("Others")
    page.get_by_label("Query").fill("The spare key")
    page.keyboard.press("Enter")
    expect(page.locator("#sides table").first).to_contain_text("flowerpot")
    check_page(page)

    page.goto(collection)
    page.get_by_label("Delete diary.txt").click()
    expect(page.locator("#documents")).not_to_contain_text("diary.txt")
    page.get_by_label("Question").fill("Where is the spare key?")
    page.keyboard.press("Enter")
    expect(page.locator("#found")).to_contain_text("nothing to search")

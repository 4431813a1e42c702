import pytest
from playwright.sync_api import expect

from tests.browser.acts import ask, finish, slide, start_singing, stored, window_ids
from tests.server import wait_for


def leader(page):
    return page.locator(".bars .name").first


def test_closed_panels_compute_nothing(page):
    with page.expect_response("**/preview") as preview:
        page.fill("#draft", "Hello")
    assert "top" not in preview.value.text()
    ask(page, "Hello", max_new_tokens=3)
    assert {token.perplexity for token in stored(page).tokens.all()} == {None}


def test_top_k_follows_the_draft_and_the_sliders(page):
    page.click("#top-k summary")
    page.fill("#draft", "The United States of")
    expect(leader(page)).to_have_text("␣America")
    slide(page, temperature=2, top_p=1, top_k=3)
    expect(page.locator(".bars .cut")).to_have_count(7)
    for selector in ("#tail", "#draft", "#top-k .legend"):
        expect(page.locator(selector)).to_be_in_viewport(ratio=1)


def test_a_late_preview_does_not_outlive_newer_text(page):
    held = []
    page.click("#top-k summary")
    expect(leader(page)).to_be_visible()
    page.route("**/preview", lambda route: held.append(route), times=1)
    page.fill("#draft", "The United States of")
    wait_for(lambda: page.wait_for_timeout(20) or held)
    page.fill("#draft", "Once upon a")
    page.wait_for_timeout(400)
    held[0].continue_()
    expect(leader(page)).to_have_text("␣time")
    page.wait_for_timeout(400)
    expect(leader(page)).to_have_text("␣time")


def test_perplexity_is_live_true_and_marks_the_steps(page, reference):
    page.click("#perplexity summary")
    start_singing(page, max_context_tokens=60, max_new_tokens=25, seconds_per_token=0.05)
    headline = page.locator("#perplexity strong")
    expect(headline).not_to_have_text(headline.text_content())
    finish(page)
    expect(page.locator("#tail")).to_contain_text("User:")
    assert float(headline.text_content()) == pytest.approx(
        reference.perplexity(window_ids(page)), abs=0.08
    )
    assert "M" in page.locator("#perplexity .steps").get_attribute("d")


def test_the_map_searches_zooms_and_lists_neighbours(page):
    page.click("#map summary")
    expect(page.locator("#map .waiting")).to_be_hidden()
    canvas = page.locator("#map canvas")
    before = canvas.screenshot()
    page.fill(".finder input", "Monday")
    page.press(".finder input", "Enter")
    expect(page.locator(".finder small")).to_contain_text("␣Monday in 768 dimensions")
    expect(page.locator(".finder ol")).to_contain_text("␣Tuesday")
    assert canvas.screenshot() != before


def test_colour_modes_reach_typed_tokens(page):
    ask(page, "What is Python?", max_new_tokens=4)
    typed = page.locator(".message.user[id] .body .t").first
    colours = set()
    for mode in ("prob", "surprise", "tokens"):
        page.select_option("#colour", mode)
        if mode == "surprise":
            expect(typed).to_contain_class("scored")
        colours.add(typed.evaluate("chip => getComputedStyle(chip).backgroundColor"))
    assert len(colours) == 3

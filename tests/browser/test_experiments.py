"""Follows each shipped experiment's steps in a browser, and checks what its explanation says."""

import re

import pytest
from playwright.sync_api import expect

from guide.experiments import SHIPPED
from tests.browser.acts import REPLY, finish, press, shown, slide

ZOO, STATUE = "I went to the zoo to see the", "I went to New York to see the Statue of"


def tokens(page):
    chips = page.locator("#tail .body .t")
    expect(chips).to_have_count(14)
    labels = [chip.get_attribute("title").split(" · ")[0] for chip in chips.all()]
    words = " ".join(labels).split("␣")[1:]
    assert [len(word.split()) for word in words] == [1, 1, 4, 2, 3, 3]
    assert all(label.lstrip("␣").startswith("\\x") for label in labels[-3:])


def temperature(page):
    for setting, different in ((0, 1), (1.5, 8)):
        slide(page, temperature=setting)
        press(page, "Draw 8")
        expect(page.locator("#dialog .tree")).to_be_visible()
        expect(page.locator("#dialog .limb:has(button)")).to_have_count(different)
        page.keyboard.press("Escape")


def survivors(page, draft, leader, count):
    page.fill("#draft", draft)
    expect(page.locator(".bars .name").first).to_have_text(leader)
    expect(page.locator(".bars button:not(.cut)")).to_have_count(count)
    return float(page.locator(".bars .own").first.text_content().strip(">%"))


def top_k_and_top_p(page):
    assert survivors(page, page.input_value("#draft"), "␣Liberty", 1) > 90
    assert survivors(page, ZOO, "␣zoo", 10) < 10
    slide(page, top_p=1, top_k=5)
    survivors(page, STATUE, "␣Liberty", 5)
    survivors(page, ZOO, "␣zoo", 5)


def regenerated(page):
    before = page.locator(REPLY).get_attribute("id")
    press(page, "Regenerate")
    expect(page.locator(REPLY)).not_to_have_id(before)
    finish(page)
    return shown(page)


def loops(page):
    assert shown(page).count("life is abundant") > 2
    slide(page, repetition_penalty=1.12)
    nudged = regenerated(page)
    assert (nudged.count("life is abundant"), "ocean" in nudged) == (1, True)
    page.select_option("#penalty_rule", "classic")
    assert not re.search(r" (is|sea)\b", regenerated(page))


def forgetting(page):
    assert survivors(page, page.input_value("#draft"), "␣Walter", 1) > 50
    slide(page, max_context_tokens=30)
    expect(page.locator(".bars")).not_to_contain_text("Walter")
    expect(page.locator(".outside", has_text="Walter")).to_have_count(1)


def memory(page):
    expect(page.locator(".outside", has_text="flowerpot")).to_have_count(1)
    page.click("#send")
    expect(page.locator("#messages > *")).to_have_count(10)
    finish(page)
    assert "flowerpot" not in shown(page)
    page.check("#memory-on")
    page.get_by_role("button", name="Edit").last.click()
    page.locator("#dialog .primary").click()
    expect(page.locator(REPLY)).to_contain_text("flowerpot")
    page.get_by_role("button", name="Scores").click()
    expect(page.locator("#dialog")).to_contain_text("Runner-up")


def copying_head(page):
    page.locator("#tail .t", has_text="seven").nth(1).click()
    page.get_by_text("Where it looked", exact=True).click()
    for layer, head, token, back in (("6", "6", "␣seven", 6), ("5", "12", "␣river", 2)):
        page.select_option("#layer", layer)
        page.select_option("#head", head)
        cells = page.locator("#attention tbody tr").first.locator("> *").all_text_contents()
        assert (cells[:2], float(cells[2].strip(">%")) > 80) == ([token, str(back)], True)


def instructions(page):
    assert "three fruits" in shown(page)
    assert not re.search("apple|banana|orange", shown(page), re.I)
    page.select_option("#model", "SmolLM2-135M-Instruct")
    expect(page.locator("#messages")).to_contain_text("<|im_start|>", timeout=600_000)
    assert re.search(r"1\. .*2\. ", regenerated(page), re.S)
    press(page, "Compare")
    expect(page.locator(".compare")).to_contain_text("gpt2")


@pytest.mark.parametrize("slug", sorted(path.stem for path in SHIPPED.glob("*.toml")))
def test_an_experiment_does_what_it_says(open_page, slug):
    page = open_page("/experiments/")
    page.click(f"[hx-post*='{slug}']")
    expect(page.locator("#experiment")).to_contain_text("Predict.")
    globals()[slug.split("-", 1)[1].replace("-", "_")](page)

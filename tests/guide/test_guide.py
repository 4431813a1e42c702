import html
import json
import math
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from guide.experiments import catalogue
from model_service.settings import Settings
from tests.server import ROOT
from tests.texts import MARKUP, TOLERANCE

OWN = (
    f"""title = '{MARKUP}'\r\npredict = "What next?"\r\nsteps = ["Send."]\r\nexplain = "So."\r\n"""
)


def test_every_help_link_lands_on_a_section(guest):
    sections = re.findall(r' id="([^"]+)"', guest.get("/about/").text)
    written = "".join(path.read_text() for path in (ROOT / "templates").rglob("*.html"))
    wanted = {*re.findall(r'href="(?:/about/)?#([\w-]+)"', written + guest.get("/").text)}
    wanted |= {experiment.section for experiment in catalogue()[0].values()}
    assert {*Settings.model_fields} < wanted <= {*sections}
    assert len(sections) == len({*sections})


def test_the_figures_are_the_loaded_models(guest, reference):
    page = guest.get("/about/").text
    assert f"{reference.model.num_parameters():,} parameters" in page
    assert "768 → 3,072 → 768" in page


@given(st.text(max_size=30) | st.from_regex(r"[a-c ]{1,30}", fullmatch=True))
def test_merges_go_from_the_bytes_to_the_real_tokens(gpt2, text):
    steps = gpt2.vocabulary.merges(text)
    assert [len(step.ids) for step in steps] == [len(text.encode()) - i for i in range(len(steps))]
    assert steps[-1].ids == gpt2.vocabulary.encode(text)


def test_the_diagrams_numbers_are_true(guest, gpt2, reference):
    text = "The keeper polished the"
    ids = gpt2.vocabulary.encode(text)
    losses = guest.post("/about/losses", data={"text": text}).text
    assert f"{math.log(reference.perplexity(ids)):.2f} nats" in losses
    page = guest.post("/about/sampling", data={"text": text, "top_k": 3, "top_p": 1}).text
    top = json.loads(html.unescape(re.search(r'data-top="(.*?)"', page)[1]))
    assert "<b>3</b> of 50,257" in page
    assert top[0]["model_prob"] == pytest.approx(reference.probs(ids).max(), abs=TOLERANCE)


def test_a_teacher_adds_an_experiment_and_is_told_what_is_wrong_with_another(server, guest, staff):
    folder = server.data_dir / "experiments"
    folder.mkdir()
    (folder / "My Lesson.TOML").write_bytes(OWN.encode("utf-8-sig"))
    (folder / "typo.toml").write_text(f"{OWN}[settings]\ntemprature = 1")
    try:
        page = staff.get("/experiments/").text
        assert "typo" not in guest.get("/experiments/").text
        assert "typo.toml could not be read. settings.temprature" in page
        assert html.escape(MARKUP) in page
        opened = guest.post("/experiments/my-lesson/begin").headers["HX-Redirect"]
        assert "/experiments/my-lesson/card" in guest.get(opened).text
    finally:
        for path in folder.iterdir():
            path.unlink()
    assert guest.get("/experiments/my-lesson/card").text.strip() == ""

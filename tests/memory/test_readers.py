import io
import json
import zipfile

import docx
import pytest
from matplotlib.figure import Figure
from pypdf import PdfWriter

from accounts.refusals import Refusal
from memory import passages, readers

TURNS = ["Ada: The café opens at nine, not ten.", "Bob: Bring the naïve señor; he pays."]
CSV = 'speaker,text\nAda,"The café opens at nine, not ten."\nBob,Bring the naïve señor; he pays.\n'
RECORDS = [dict(zip(("speaker", "text"), turn.split(": "), strict=True)) for turn in TURNS]
EPISODE = [{"NAMES": [r["speaker"].upper()], "UTTERANCES": r["text"].split(" ")} for r in RECORDS]


def read(name, data):
    return readers.paragraphs(name, data.encode() if isinstance(data, str) else data, 10**6)


def saved(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def word_file():
    document = docx.Document()
    document.add_paragraph(TURNS[0])
    document.add_table(1, 1).cell(0, 0).text = TURNS[1]
    return saved(document.save)


def pdf_file(*lines):
    figure = Figure()
    for i, line in enumerate(lines):
        figure.text(0.1, 0.9 - i / 10, line)
    return saved(lambda file: figure.savefig(file, format="pdf"))


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.txt", "\n".join(TURNS)),
        ("A.TXT", "\r\n\r\n\r\n".join(TURNS).replace(" at ", "\r\nat ").encode("utf-16")),
        ("a.md", f"**Ada**: {TURNS[0][5:]}\n\n---\n\n- {TURNS[1]}"),
        ("a.html", f"<script>no()</script><p>{TURNS[0]}<div><i>{TURNS[1]}</i></div>"),
        ("a.csv", CSV),
        ("a.csv", CSV.encode("cp1252")),
        (
            "a.csv",
            f"Our chat,\n,\n{CSV.replace('speaker,text', 'Speaker,TEXT')},\n".encode("utf-8-sig"),
        ),
        (
            "a.csv",
            "text;speaker\r\n" + "".join(f'"{r["text"]}";{r["speaker"]}\r\n' for r in RECORDS),
        ),
        ("a.jsonl", "\n\n".join(map(json.dumps, RECORDS))),
        ("a.json", json.dumps({"METADATA": {}, "TURNS": EPISODE})),
        ("a.docx", word_file()),
    ],
    ids=lambda value: value if len(value) < 8 else "",
)
def test_every_format_gives_the_same_turns(name, data):
    assert read(name, data) == TURNS


def test_short_unusual_utf8_is_not_taken_for_another_encoding():
    assert read("a.txt", "Suro 👩‍🎨 ✅ cafe\u0301") == ["Suro 👩‍🎨 ✅ café"]


def test_a_pdf_gives_its_text():
    assert read("a.pdf", pdf_file("Ada: It opens", "at nine.")) == ["Ada: It opens at nine."]


def test_a_table_names_its_cells():
    assert read("a.csv", "City,People\nOslo,700000") == ["city = Oslo; people = 700000"]
    assert read("a.md", "City|People\n-|-\nOslo|700000")[-1] == "city = Oslo; people = 700000;"


def locked_pdf():
    writer = PdfWriter(io.BytesIO(pdf_file("Secret")))
    writer.encrypt("password")
    return saved(writer.write)


def bomb(file):
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", " " * 10**7)


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.pdf", pdf_file(), "scan"),
        ("a.pdf", locked_pdf(), "password"),
        ("a.pdf", pdf_file("Cut short")[:300], "damaged"),
        ("a.docx", "Plain text", "not a DOCX"),
        ("a.docx", saved(bomb), "unpacks to more than 1 MB"),
        ("a.txt", word_file(), "not text"),
        ("a.html", "<p> </p>", "no text"),
        ("a.jsonl", '"Fine"\n{oops', "Line 2"),
        ("a.json", "{}", "neither a CRD3 episode"),
        ("a.json", "[" * 10**5, "damaged"),
        ("a.exe", "MZ", "not a kind of file"),
    ],
    ids=lambda value: value if len(value) < 30 else "",
)
def test_a_bad_file_is_refused_with_its_cause(name, data, cause):
    with pytest.raises(Refusal, match=cause):
        read(name, data)


def test_a_long_turn_is_cut_between_sentences_and_keeps_its_speaker():
    sentences = [f"This is sentence number {i}." for i in range(40)]
    pieces = list(passages.cut("Ada: " + " ".join(sentences)))
    assert {piece.speaker for piece in pieces} == {"Ada"}
    assert all(p.text.endswith(".") and len(p.text) < 330 for p in pieces)
    assert " ".join(piece.text.removeprefix("Ada: ") for piece in pieces) == " ".join(sentences)

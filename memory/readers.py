"""Files as paragraphs of plain text. A speaker's turn is one paragraph: `Name: words`."""

import csv
import io
import json
import re
import unicodedata
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain, repeat
from typing import Any

from accounts.refusals import Refusal
from memory.search.words import SPEAKER

TEXT_FIELDS = ("text", "utterances", "utterance", "content", "message")
SPEAKER_FIELDS = ("speaker", "names", "name", "role", "author")
BLOCKS = "p div li tr dt h1 h2 h3 h4 h5 h6 pre blockquote section article title caption ul ol table"
NEW_PARAGRAPH = re.compile(rf"\n\s*\n|\n(?=[-*•] |{SPEAKER.pattern.replace('(', '(?:', 1)})")


def paragraphs(name: str, data: bytes, max_bytes: int) -> list[str]:
    """`max_bytes` limits what the file may unpack to."""
    read, found, size = reader_for(name), [], 0
    try:
        _check_size(_zipped_size(data), max_bytes)
        for raw in read(data):
            text = " ".join(raw.replace("\0", " ").encode(errors="replace").decode().split())
            _check_size(size := size + len(text), max_bytes)
            if any(character.isalnum() for character in text):
                found.append(unicodedata.normalize("NFC", text))
    except Refusal:
        raise
    except Exception as error:  # Each parser has many kinds.
        kind = name.rpartition(".")[2].upper()
        raise Refusal(f"It is damaged, or not a {kind} file ({str(error)[:150]}).") from error
    if not found:
        raise Refusal("It holds no text.")
    return found


def reader_for(name: str) -> Callable[[bytes], Iterator[str]]:
    if read := READERS.get("." + name.rpartition(".")[2].lower()):
        return read
    raise Refusal(f"It is not a kind of file that can be read: {', '.join(READERS)}.")


def _zipped_size(data: bytes) -> int:
    file = io.BytesIO(data)
    members = zipfile.ZipFile(file).filelist if zipfile.is_zipfile(file) else []
    return sum(member.file_size for member in members)


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise Refusal(f"It unpacks to more than {limit // 10**6} MB.", 413)


def _decode(data: bytes) -> str:
    from bs4 import UnicodeDammit

    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    if "\0\0" in text:
        raise Refusal("It is not text. If it is, save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _text(data: bytes) -> Iterator[str]:
    yield from NEW_PARAGRAPH.split(_decode(data))


def _markdown(data: bytes) -> Iterator[str]:
    from markdown_it import MarkdownIt

    for block in _blocks(MarkdownIt("js-default").render(_decode(data))):
        yield from NEW_PARAGRAPH.split(block)


def _html(data: bytes) -> Iterator[str]:
    yield from _blocks(_decode(data))


def _blocks(markup: str) -> list[str]:
    from bs4 import BeautifulSoup

    page, mark = BeautifulSoup(markup, "lxml"), "\u2029"
    for table in page.find_all("table"):
        names = [cell.get_text().strip().lower() for cell in table.select("thead th")]
        for row in table.select("tbody tr") if names else ():
            for name, cell in zip(names, row.find_all(["td", "th"]), strict=False):
                cell.string = f"{name} = {cell.get_text().strip()};"
    for tag in page.find_all([*BLOCKS.split(), "br", "td", "th", "dd"]):
        gap = mark if tag.name in BLOCKS.split() else " "
        tag.insert(0, gap)
        tag.append(gap)
    return page.get_text().split(mark)  # It leaves out scripts, styles and comments.


def _pdf(data: bytes) -> Iterator[str]:
    from pypdf import PasswordType, PdfReader

    reader = PdfReader(io.BytesIO(data))
    if reader.is_encrypted and reader.decrypt("") == PasswordType.NOT_DECRYPTED:
        raise Refusal("It needs a password. Save a copy without one.")
    has_text = False
    for page in reader.pages:
        text = page.extract_text()
        has_text |= bool(text.strip())
        yield from NEW_PARAGRAPH.split(text)
    if not has_text:
        raise Refusal("It holds no text. If it is a scan, run text recognition (OCR) on it first.")


def _docx(data: bytes) -> Iterator[str]:
    import docx
    from docx.table import Table

    for block in docx.Document(io.BytesIO(data)).iter_inner_content():
        if isinstance(block, Table):
            yield from ("; ".join(cell.text for cell in row.cells) for row in block.rows)
        else:
            yield block.text


def _csv(data: bytes) -> Iterator[str]:
    """The separator is the one that gives most rows the same number of cells."""
    csv.field_size_limit(10**7)
    text = _decode(data)

    def table(separator: str) -> tuple[int, int, list[list[str]]]:
        rows = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        filled = [row for row in rows if any(map(str.isalnum, "".join(row)))]
        widths = Counter(len(row) for row in filled if len(row) > 1)
        width, count = max(widths.items(), key=lambda pair: pair[::-1], default=(1, 0))
        return count, width, filled

    count, width, rows = max(map(table, "\t;|,"), key=lambda found: found[:2])
    if count * 2 < len(rows):  # One column, with some commas in it.
        width, rows = 1, table("\x1f")[2]
    named = (i for i, row in enumerate(rows) if sum(map(bool, row)) >= min(width, 2) <= len(row))
    start = next((i for i in named if len(rows[i]) >= width), 0)
    header = [name.strip() for name in rows[start]] if rows else []
    for row in rows[start + 1 :]:
        if row != rows[start]:
            yield _record(list(zip(chain(header, repeat("")), row, strict=False)))


def _json_lines(data: bytes) -> Iterator[str]:
    for number, line in enumerate(_decode(data).split("\n"), 1):
        try:
            yield _value(json.loads(line)) if line.strip() else ""
        except ValueError as error:
            raise Refusal(f"Line {number} is not JSON.") from error


def _json(data: bytes) -> Iterator[str]:
    content = json.loads(_decode(data))
    if isinstance(content, dict):
        content = {name.upper(): value for name, value in content.items()}.get("TURNS")
    if not isinstance(content, list):
        raise Refusal("It is JSON, but neither a CRD3 episode nor a list of records.")
    yield from map(_value, content)


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return _record([(name, _value(field)) for name, field in value.items()])
    if isinstance(value, list):
        return " ".join(map(_value, value))
    return "" if value is None else str(value)


def _record(fields: list[tuple[str, str]]) -> str:
    """A speaker's turn if it looks like one, and else every field by its name."""
    named = {name.lower(): value.strip() for name, value in fields}
    text_field = next((name for name in TEXT_FIELDS if name in named), None)
    if text_field is None:
        filled = [(name, value.strip()) for name, value in fields if value.strip()]
        return "; ".join(f"{name.lower()} = {value}" if name else value for name, value in filled)
    speaker = next((named[name] for name in SPEAKER_FIELDS if named.get(name)), "").title()
    text = " ".join([named[text_field], *(value for name, value in fields if not name)])
    return f"{speaker}: {text}" if speaker and text.strip() else text


READERS = {
    ".txt": _text,
    ".md": _markdown,
    ".markdown": _markdown,
    ".pdf": _pdf,
    ".docx": _docx,
    ".html": _html,
    ".htm": _html,
    ".csv": _csv,
    ".tsv": _csv,
    ".jsonl": _json_lines,
    ".ndjson": _json_lines,
    ".json": _json,
}

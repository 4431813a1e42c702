"""The current branch, for people and for spreadsheets."""

import csv
import io
import re

from chat.models import Conversation, Role, Token
from chat.transcript import Transcript

FIGURES = ("prob", "model_prob", "entropy", "draw", "window_start", "context_tokens")
SETTINGS = ("model", "seed", "temperature", "top_k", "top_p", "repetition_penalty", "penalty_rule")


def markdown(conversation: Conversation, transcript: Transcript) -> str:
    title = re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", str(conversation))
    sections = [f"# {title}"]
    for message in (entry.message for entry in transcript.entries if entry.message):
        is_reply = message.role == Role.ASSISTANT
        text = message.text.removeprefix(" ") if is_reply else message.text
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
        heading = f"CharlesGPT (seed {message.seed})" if is_reply else message.role.title()
        sections.append(f"## {heading}\n\n{fence}text\n{text}\n{fence}")
    return "\n\n".join(sections) + "\n"


def tokens_csv(transcript: Transcript) -> bytes:
    """One row for each token of each message. Only generated tokens have figures."""
    file, vocabulary = io.StringIO(), transcript.vocabulary
    writer = csv.writer(file)
    writer.writerow(["turn", "role", "index", "token_id", "label", "text", *FIGURES, *SETTINGS])
    for turn, entry in enumerate((entry for entry in transcript.entries if entry.message), 1):
        found = Token.objects.filter(message=entry.message) if entry.is_recorded else []
        records, ids = {token.index: token for token in found}, entry.part.body
        for index, (token, text) in enumerate(zip(ids, vocabulary.texts(ids), strict=True)):
            row: list[object] = [turn, entry.part.role, index, token, vocabulary.label(token), text]
            if record := records.get(index):
                row += [getattr(record, name) for name in FIGURES]
                row += [record.settings[name] for name in SETTINGS]
            else:
                row += [None] * (len(FIGURES) + len(SETTINGS))
            writer.writerow(map(_inert, row))
    return file.getvalue().encode("utf-8-sig")  # Without the mark, Excel reads another encoding.


def _inert(cell: object) -> object:
    """A leading apostrophe stops a spreadsheet from running text as a formula."""
    risky = isinstance(cell, str) and re.match(r"[\t\r']|\s*[=+\-@]", cell)
    return f"'{cell}" if risky else cell

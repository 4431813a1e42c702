"""What counts as text that can be stored."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field

from accounts.refusals import Refusal

MAX_TEXT = 1_000_000  # Characters, for any text. A message has a lower limit.


def _storable(text: str) -> str:
    if "\0" in text:
        raise ValueError("Text cannot hold a NUL character")
    return text


def short_text(limit: int) -> Any:
    """Metadata for a `str` field. With a length to check, pydantic also refuses lone surrogates."""
    field = Field(max_length=limit)
    field.metadata.append(AfterValidator(_storable))
    return field


Text = Annotated[str, short_text(MAX_TEXT)]


def check_length(text: str, limit: int) -> None:
    if len(text) > limit:
        message = f"That is {len(text):,} characters long, and the limit is {limit:,}."
        raise Refusal(message, field="text")


def checked(text: str, limit: int = MAX_TEXT) -> str:
    """Text from a form or a query, with a browser's line ends undone."""
    text = text.replace("\r\n", "\n")
    check_length(text, limit)
    try:
        return _storable(text)
    except ValueError as error:
        raise Refusal(f"{error}.") from error

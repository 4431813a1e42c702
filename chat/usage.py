"""What a person's conversations take up, and whether they may start another reply."""

from django.conf import settings
from django.db.models import Count, Sum
from django.db.models.functions import Length

from accounts import limits, storage
from accounts.models import User
from accounts.refusals import Refusal
from chat.live import checkpoints, leases
from chat.models import Message, Token

# Bytes in the database, with indexes. A reply holds up to 1,024 ids of its input.
CONVERSATION, MESSAGE, TOKEN, CHARACTER = 600, 3_000, 1_000, 4


def size(messages: int, tokens: int, characters: int = 0) -> int:
    return messages * MESSAGE + tokens * TOKEN + characters * CHARACTER


def stored_bytes(user: User) -> int:
    messages = Message.objects.filter(conversation__owner=user)
    totals = messages.aggregate(count=Count("id"), characters=Sum(Length("text"), default=0))
    tokens = Token.objects.filter(message__conversation__owner=user).count()
    in_messages = size(totals["count"], tokens, totals["characters"])
    return user.conversations.count() * CONVERSATION + in_messages


def admit_reply(owner: User, room: int) -> None:
    """Call it in a transaction. The claim locks the owner's row, so that nodes cannot race."""
    storage.claim(owner, room)
    own = leases.active().filter(conversation__owner=owner)
    active = own.count()
    if active:
        active -= leases.interrupt_lapsed(own)
    if active >= (limit := limits.of(owner).replies):
        message = f"You have {limit} replies being written. Wait for one, or stop it."
        raise Refusal(message, 429, retry_after=5)
    if len(checkpoints.open_runs) >= _places_for(owner, is_first=not active):
        raise Refusal("The site is busy with other replies. Try again shortly.", 503, retry_after=5)


def _places_for(owner: User, *, is_first: bool) -> float:
    """A node keeps most places for people with no reply yet, and half for other addresses."""
    places: int = settings.NODE_REPLIES
    if not is_first:
        return places / 4
    neighbours = leases.active().filter(conversation__owner__origin=owner.origin)
    is_crowded = len(checkpoints.open_runs) >= places / 2 and neighbours.count() >= places / 2
    return places / 2 if is_crowded else places

import math
import uuid
from typing import Self

from django.db import models
from django.db.models import Q
from django.db.models.functions import Length
from django.utils import timezone

from accounts.models import User
from memory.models import Document
from model_service.generation import Choice
from model_service.settings import Settings


class Status(models.TextChoices):
    QUEUED = "queued"
    GENERATING = "generating"
    PAUSED = "paused"
    DONE = "done"
    STOPPED = "stopped"
    INTERRUPTED = "interrupted"
    FAILED = "failed"


class Role(models.TextChoices):
    USER = "user"
    ASSISTANT = "assistant"
    NOTES = "notes"


ACTIVE = (Status.QUEUED, Status.GENERATING)
UNREMEMBERED = Q(remembered__lt=Length("text"))


class Conversation(models.Model):
    """A tree of messages. A shared link is a frozen copy of one branch, with an `original`."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    owner = models.ForeignKey(User, models.CASCADE, related_name="conversations", db_index=False)
    title = models.CharField(max_length=120, blank=True)
    settings = models.JSONField(default=dict)
    memory = models.JSONField(default=list, help_text="The sources to recall from. Empty is off.")
    experiment = models.CharField(max_length=100, blank=True, help_text="That it was made for.")
    leaf = models.ForeignKey("Message", models.DO_NOTHING, null=True, related_name="+")
    original = models.ForeignKey("self", models.CASCADE, null=True, related_name="shares")
    opens_at = models.BigIntegerField(null=True, help_text="The token that a share opens at.")
    created = models.DateTimeField(auto_now_add=True)
    updated = models.DateTimeField(auto_now=True)

    class Meta:
        ordering = ("-updated",)
        indexes = (models.Index(fields=("owner", "-updated")),)

    def __str__(self) -> str:
        return self.title or "New conversation"

    def get_absolute_url(self) -> str:
        return f"/c/{self.pk}/"

    @property
    def is_saved(self) -> bool:
        return not self._state.adding


class Message(models.Model):
    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="messages")
    # Messages go only with their conversation. A cascade here would recurse once for each turn.
    parent = models.ForeignKey("self", models.DO_NOTHING, null=True, related_name="children")
    role = models.CharField(max_length=12, choices=Role)
    status = models.CharField(max_length=12, choices=Status, default=Status.DONE)
    text = models.TextField(blank=True)
    token_ids = models.JSONField(default=list)
    tokenizer = models.CharField(max_length=16, help_text="A fingerprint of the vocabulary.")
    model = models.CharField(max_length=200)
    settings = models.JSONField(help_text="As they were when the message began.")
    created = models.DateTimeField(default=timezone.now)
    recall = models.JSONField(null=True, help_text="On notes, or on the message that got none.")
    remembered = models.IntegerField(default=0, help_text="The characters that memory has read.")

    # The rest is for replies.
    revision = models.CharField(max_length=64, blank=True)
    seed = models.BigIntegerField(null=True)
    prompt_ids = models.JSONField(default=list, help_text="As much as any window could hold.")
    prompt_length = models.IntegerField(default=0)
    counted_from = models.IntegerField(default=0, help_text="Where max new tokens counts from.")
    ending = models.CharField(max_length=12, blank=True)
    first_token_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)
    lease = models.UUIDField(null=True, help_text="Only its holder may write the reply.")
    lease_until = models.DateTimeField(null=True)

    class Meta:
        ordering = ("id",)
        indexes = (models.Index(fields=["conversation"], condition=UNREMEMBERED, name="unread"),)
        constraints = (
            models.UniqueConstraint(
                fields=["conversation"], condition=Q(status__in=ACTIVE), name="one_active_reply"
            ),
        )

    def __str__(self) -> str:
        return f"{self.role} message {self.pk}"

    @property
    def is_active(self) -> bool:
        return self.status in ACTIVE

    @property
    def can_continue(self) -> bool:
        """Where the model chose to end, the same draw would only end it again."""
        return self.role == Role.ASSISTANT and not self.is_active and self.ending in ("", "length")

    @property
    def seconds_to_first_token(self) -> float | None:
        return (self.first_token_at - self.created).total_seconds() if self.first_token_at else None

    @property
    def seconds_in_all(self) -> float | None:
        return (self.finished_at - self.created).total_seconds() if self.finished_at else None

    def context_of(self, token: "Token") -> list[int]:
        """The exact input that one of this reply's tokens was predicted from."""
        ids: list[int] = self.prompt_ids + self.token_ids[: token.index]
        return ids[-token.context_tokens :]


class Token(models.Model):
    """The record of one generated token."""

    message = models.ForeignKey(Message, models.CASCADE, related_name="tokens", db_index=False)
    index = models.IntegerField()
    token_id = models.IntegerField()
    prob = models.FloatField(help_text="After the sampling settings.")
    model_logprob = models.FloatField()
    entropy = models.FloatField(help_text="Of the model's own prediction, in nats.")
    draw = models.FloatField(null=True, help_text="Empty for a forced token.")
    text = models.TextField(blank=True)
    window_start = models.IntegerField()
    context_tokens = models.IntegerField()
    perplexity = models.FloatField(null=True, help_text="Of the window, if it was being watched.")
    top = models.JSONField(help_text="Ten of [id, sampling probability, model's probability].")
    settings = models.JSONField()

    class Meta:
        ordering = ("index",)
        constraints = (models.UniqueConstraint(fields=["message", "index"], name="one_per_index"),)

    def __str__(self) -> str:
        return f"token {self.index} of message {self.message_id}"

    @classmethod
    def record(cls, reply: Message, choice: Choice) -> Self:
        distribution = choice.distribution
        return cls(
            message_id=reply.pk,
            index=choice.index,
            token_id=choice.token_id,
            prob=distribution.prob(choice.token_id),
            model_logprob=float(distribution.prediction.logprobs[choice.token_id]),
            entropy=distribution.prediction.entropy,
            draw=choice.draw,
            text=choice.text,
            window_start=choice.window_start,
            context_tokens=choice.context_tokens,
            perplexity=choice.perplexity,
            top=[
                [id_, float(f"{p:.7g}"), float(f"{m:.7g}")]
                for id_, p, m in distribution.candidates()
            ],
            settings=choice.settings.model_dump(),
        )

    @property
    def model_prob(self) -> float:
        return math.exp(self.model_logprob)

    @property
    def figures(self) -> tuple[float, float, float, float | None]:
        return self.prob, self.model_logprob, self.entropy, self.draw

    @property
    def sampling(self) -> Settings:
        return Settings(**self.settings)

    def fields(self) -> dict[str, object]:
        """Everything but the row's own id and its message."""
        return {field.name: getattr(self, field.name) for field in self._meta.fields[2:]}


class Recollection(Document):
    """A conversation as memory holds it. It goes when the conversation does."""

    conversation = models.OneToOneField(Conversation, models.CASCADE)


class BuiltMap(models.Model):
    """A token map for a model that ships without one."""

    model = models.CharField(max_length=200)
    revision = models.CharField(max_length=64)
    data = models.BinaryField(null=True)
    task_id = models.CharField(max_length=64, blank=True)

    class Meta:
        constraints = (models.UniqueConstraint(fields=["model", "revision"], name="one_map"),)

    def __str__(self) -> str:
        return f"token map of {self.model}"

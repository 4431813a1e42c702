from typing import Any

from django.db import models
from django.db.models import Q

from accounts.models import User


class State(models.TextChoices):
    WAITING = "waiting"
    WORKING = "working"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"


UNFINISHED = (State.WAITING, State.WORKING)


class Work(models.Model):
    """Something that the background worker completes."""

    state = models.CharField(max_length=12, choices=State, default=State.WAITING)
    error = models.TextField(blank=True)
    created = models.DateTimeField(auto_now_add=True)

    class Meta:
        abstract = True

    @property
    def is_unfinished(self) -> bool:
        return self.state in UNFINISHED

    def note(self, **fields: Any) -> bool:
        """Save progress. False if the work has been cancelled or deleted meanwhile."""
        vars(self).update(fields)
        row = type(self)._default_manager.filter(pk=self.pk, state__in=UNFINISHED)
        return bool(row.update(**fields))

    def fail(self, error: str) -> None:
        self.note(state=State.FAILED, error=error)


class Queue(models.Model):
    """The one job that is doing a person's work."""

    owner = models.OneToOneField(User, models.CASCADE)
    task_id = models.UUIDField(null=True)

    def __str__(self) -> str:
        return f"queue of user {self.owner_id}"


class Collection(models.Model):
    """Documents that are searched together, in a space of their own."""

    owner = models.ForeignKey(User, models.CASCADE, related_name="collections")
    name = models.CharField(max_length=80)
    is_chat = models.BooleanField(default=False, help_text="It holds its owner's conversations.")
    space = models.BinaryField(default=b"", help_text="Empty until one has passed its check.")
    space_number = models.IntegerField(default=0)
    tried_at_size = models.IntegerField(default=0)
    trials = models.JSONField(default=list)

    class Meta:
        ordering = ("-is_chat", "name", "id")
        constraints = (
            models.UniqueConstraint(fields=["owner"], condition=Q(is_chat=True), name="one_chat"),
        )

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return f"/memory/{self.pk}/"


class Document(Work):
    collection = models.ForeignKey(Collection, models.CASCADE, related_name="documents")
    name = models.CharField(max_length=200)
    link = models.CharField(max_length=200, blank=True, help_text="To a conversation.")
    digest = models.CharField(max_length=64, blank=True, help_text="The file's SHA-256.")
    upload = models.BinaryField(default=b"", help_text="Kept only until it has been read.")
    size = models.IntegerField(default=0, help_text="In passages.")
    embedded = models.IntegerField(default=0, help_text="This many passages have their vectors.")

    class Meta:
        ordering = ("id",)

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return f"/memory/documents/{self.pk}/"

    def fail(self, error: str) -> None:
        self.note(state=State.FAILED, error=error, upload=b"", size=0, embedded=0)
        self.passages.all().delete()


class Passage(models.Model):
    document = models.ForeignKey(Document, models.CASCADE, related_name="passages", db_index=False)
    position = models.IntegerField()
    origin = models.BigIntegerField(default=0, help_text="The message that it is part of.")
    standing = models.SmallIntegerField(default=0)
    speaker = models.CharField(max_length=80, blank=True)
    text = models.TextField()
    terms = models.BinaryField(help_text="Little-endian uint32.")
    vector = models.BinaryField(default=b"", help_text="Little-endian float16.")

    class Meta:
        constraints = (
            models.UniqueConstraint(fields=["document", "position"], name="one_per_position"),
        )

    def __str__(self) -> str:
        return f"passage {self.position} of document {self.document_id}"

    def get_absolute_url(self) -> str:
        return f"/memory/passages/{self.pk}/"


class Run(Work):
    """One training run in the lab."""

    collection = models.ForeignKey(Collection, models.CASCADE, related_name="runs")
    recipe = models.JSONField()
    stage = models.CharField(max_length=100, blank=True)
    passage_ids = models.JSONField(default=list)
    vectors = models.BinaryField(default=b"", help_text="Only if passages do not hold them.")
    epochs = models.JSONField(default=list)
    checkpoint = models.BinaryField(default=b"")
    trained = models.IntegerField(default=0, help_text="The epochs that the checkpoint has had.")
    picture = models.JSONField(default=dict, help_text="Projections and crowding. No text.")

    class Meta:
        ordering = ("-id",)

    def __str__(self) -> str:
        return f"Run {self.pk}"

    def get_absolute_url(self) -> str:
        return f"/memory/runs/{self.pk}/"

    def passages(self) -> models.QuerySet[Passage]:
        """Look its ids up only here: after a restore, a deleted one can be somebody else's."""
        return Passage.objects.filter(document__collection=self.collection_id)

from typing import Self

from django.contrib.auth.models import AbstractUser
from django.db import models


class User(AbstractUser):
    is_guest = models.BooleanField(
        default=False, editable=False, help_text="Known only by a browser's session."
    )
    origin = models.CharField(
        max_length=16,
        blank=True,
        editable=False,
        db_index=True,
        help_text="A keyed hash of the address that it was made from.",
    )
    stored = models.BigIntegerField(default=0, editable=False, help_text="At most, in bytes.")
    api_tokens = models.BigIntegerField(default=0, editable=False, help_text="Given out by /v1.")


class ApiKey(models.Model):
    user = models.ForeignKey(User, models.CASCADE, related_name="api_keys")
    name = models.CharField(max_length=60)
    hint = models.CharField(max_length=12, help_text="The start of the key.")
    digest = models.CharField(max_length=64, unique=True, editable=False)
    created = models.DateTimeField(auto_now_add=True)

    class Meta:
        verbose_name = "API key"
        ordering = ("-created",)

    def __str__(self) -> str:
        return f"{self.name} ({self.hint}…)"


class Invitation(models.Model):
    digest = models.CharField(max_length=64, unique=True)
    places = models.IntegerField()
    expires = models.DateTimeField()

    def __str__(self) -> str:
        return f"invitation with {self.places} places"


class Access(models.Model):
    """Who may come in. There is at most one row, and without it the site is open."""

    id = models.IntegerField(primary_key=True, default=1, editable=False)
    signup_open = models.BooleanField("anyone may sign up", default=True)
    guests_allowed = models.BooleanField("visitors may chat as guests", default=True)

    class Meta:
        verbose_name = verbose_name_plural = "site access"

    def __str__(self) -> str:
        return "Site access"

    @classmethod
    def current(cls) -> Self:
        return next(iter(cls.objects.all()), None) or cls()

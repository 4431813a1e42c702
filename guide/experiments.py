"""Experiments are TOML files: those that ship, and a teacher's own in the data folder."""

import time
import tomllib
from pathlib import Path
from typing import Annotated, Literal

from django.conf import settings as site
from django.utils.text import slugify
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from accounts.models import User
from accounts.refusals import Refusal, invalid
from accounts.text import Text, short_text
from chat import conversations, replies
from chat.models import Conversation, Status
from model_service.apps import library
from model_service.settings import Settings

SHIPPED = Path(__file__).parent / "shipped"


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class StrictSettings(Settings):
    model_config = ConfigDict(extra="forbid")


class Turn(Strict):
    user: Text
    reply: Annotated[str, short_text(2_000)] = ""  # Without one, the model writes its own.


class Experiment(Strict):
    title: Annotated[str, short_text(120)]
    summary: Text = ""
    section: Annotated[str, Field(pattern=r"^[\w-]*$")] = ""  # Of the guide.
    predict: Text
    steps: list[Text]
    explain: Text
    draft: Text = ""
    panels: list[Literal["top-k", "perplexity", "map"]] = []
    colour: Literal["prob", "surprise", "entropy", "tokens"] = "prob"
    needs: list[str] = []
    settings: Annotated[Settings, BeforeValidator(StrictSettings.model_validate)] = Settings()
    memory: list[Literal["turns", "conversations"]] = []
    history: Annotated[list[Turn], Field(max_length=30)] = []

    @property
    def missing(self) -> list[str]:
        """The models that it needs, and this site does not offer."""
        return [name for name in (self.settings.model, *self.needs) if not library().find(name)]


def catalogue() -> tuple[dict[str, Experiment], dict[str, str]]:
    """The experiments by slug, and what is wrong with each file that could not be read."""
    found, faults = {}, {}
    own = (site.DATA_DIR / "experiments").glob("*.[tT][oO][mM][lL]")
    for path in [*sorted(SHIPPED.glob("*.toml")), *sorted(own)]:
        try:
            content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
            found[slugify(path.stem, allow_unicode=True)[:100] or "untitled"] = Experiment(
                **content
            )
        except ValidationError as error:
            faults[path.name] = str(invalid(error.errors()))
        except UnicodeDecodeError:
            faults[path.name] = "Save it as UTF-8."
        except (ValueError, OSError) as error:
            faults[path.name] = f"{error}."
    return found, faults


def prepare(slug: str, experiment: Experiment, owner: User) -> Conversation:
    """A new conversation, whose history has really been through the model."""
    if experiment.missing:
        raise Refusal(f"This site does not offer {experiment.missing[0]}.", 409)
    settings = conversations.parse_settings(experiment.settings.model_dump())
    template = library().model(settings.model).template
    conversation = conversations.create(
        owner, settings.but(seconds_per_token=0), title=experiment.title, experiment=slug
    )
    try:
        for turn in experiment.history:
            forced = template.part("assistant", turn.reply).body
            manner = replies.Manner(steps=len(forced) or None, forced=forced)
            reply = replies.send(conversation, replies.prepare(conversation, turn.user), manner)
            while reply.is_active:  # The runner updates this very object.
                time.sleep(replies.POLL_SECONDS)
            replies.halt(conversation, Status.STOPPED)
            if forced:
                conversation.messages.filter(pk=reply.pk).update(status=Status.DONE, ending="given")
    except Exception:
        conversation.delete()
        raise
    conversations.configure(conversation, settings)
    conversations.choose_memory(conversation, [*experiment.memory])
    return conversation

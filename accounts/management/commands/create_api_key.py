from typing import Any

from django.contrib.auth.hashers import make_password
from django.core.exceptions import ValidationError
from django.core.management import BaseCommand, CommandError, CommandParser, call_command

from accounts import keys
from accounts.models import User


class Command(BaseCommand):
    help = "Print a new API key for a user, who is created if need be."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("username")

    def handle(self, *_: Any, username: str, **__: Any) -> None:
        call_command("migrate", verbosity=0)
        user = User.objects.filter(username__iexact=username).first()
        if not user:
            user = User(username=username, password=make_password(None))
            try:
                user.full_clean()
            except ValidationError as error:
                raise CommandError(" ".join(error.messages)) from error
            user.save()
        self.stdout.write(keys.create(user, "Command line"))

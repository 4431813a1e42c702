from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from django.http import HttpRequest

from accounts.models import Access


class Adapter(DefaultAccountAdapter):  # type: ignore[misc]
    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return Access.current().signup_open

    def add_message(
        self, request: HttpRequest, level: int, template: str, *args: Any, **kwargs: Any
    ) -> None:
        if "logged_" not in template:  # The sidebar already says who is signed in.
            super().add_message(request, level, template, *args, **kwargs)

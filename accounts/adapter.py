from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from django.db import transaction
from django.http import HttpRequest

from accounts import invitations, traffic
from accounts.models import Access, User
from accounts.refusals import Refusal


class Adapter(DefaultAccountAdapter):  # type: ignore[misc]
    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return Access.current().signup_open or invitations.is_invited(request)

    @transaction.atomic
    def save_user(self, request: HttpRequest, user: User, *args: Any, **kwargs: Any) -> Any:
        if not invitations.take_place(request) and not Access.current().signup_open:
            raise Refusal(invitations.SPENT, 403)
        user.origin = traffic.address(request)
        return super().save_user(request, user, *args, **kwargs)

    def add_message(
        self, request: HttpRequest, level: int, template: str, *args: Any, **kwargs: Any
    ) -> None:
        if "logged_" not in template:  # The sidebar already says who is signed in.
            super().add_message(request, level, template, *args, **kwargs)

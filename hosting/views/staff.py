from collections import Counter
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

from django.contrib import messages
from django.contrib.auth.tokens import default_token_generator
from django.contrib.auth.views import redirect_to_login
from django.core.paginator import Paginator
from django.db.models import Count, Max, Q
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.http import urlsafe_base64_encode
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_POST
from django_htmx.http import HttpResponseClientRedirect, HttpResponseClientRefresh
from pydantic import BaseModel, Field

from accounts import invitations, storage
from accounts.models import Access, Invitation, User
from accounts.refusals import Refusal
from accounts.text import checked
from chat import replies
from chat.live import leases
from chat.models import Conversation, Message, Role, Status, Token
from hosting import gauges, takeout
from memory import jobs
from model_service.apps import library

View = Callable[..., HttpResponseBase]
PAGE_SIZE = 50


class Form(BaseModel):
    places: Annotated[int, Field(ge=1, le=1_000)] = 1
    users: list[Annotated[int, Field(ge=1, lt=2**63)]] = []


def staff_only(view: View) -> View:
    @wraps(view)
    def guarded(request: HttpRequest, **names: Any) -> HttpResponseBase:
        if not request.user.is_authenticated:
            sign_in = redirect_to_login(reverse("dashboard"))
            is_htmx = "HX-Request" in request.headers
            return HttpResponseClientRedirect(sign_in.url) if is_htmx else sign_in
        if not request.user.is_staff:
            raise Refusal("This page is for the site's staff.", 403)
        return view(request, **names)

    return never_cache(guarded)


@staff_only
@require_GET
def dashboard(request: HttpRequest) -> HttpResponse:
    query = checked(request.GET.get("q", ""), 150)
    found = User.objects.filter(username__icontains=query).order_by("-stored", "username")
    page = Paginator(found, PAGE_SIZE).get_page(request.GET.get("page"))
    context = {
        "page": page,
        "people": [(user, _usage(user)) for user in page],
        "query": query,
        "access": Access.current(),
    }
    return render(request, "hosting/dashboard.html", context | _now())


@staff_only
@require_GET
def now(request: HttpRequest) -> HttpResponse:
    return render(request, "hosting/now.html", _now())


def _now() -> dict[str, Any]:
    active = leases.active().select_related("conversation__owner").defer("prompt_ids")
    return {"gauges": gauges.read(), "replies": active, "busiest": _busiest()}


def _busiest() -> list[tuple[User, int]]:
    """Who has the most prompts in this node's engine, which also counts the APIs and the panels."""
    engine = library().engine
    owners = Counter(t.owner for t in list(engine.tasks) if t.owner.isdecimal()) if engine else {}
    people = [(user, owners[str(user.pk)]) for user in User.objects.filter(pk__in=owners)]
    return sorted(people, key=lambda pair: -pair[1])[:5]


def _usage(user: User) -> dict[str, Any]:
    storage.measure(user)
    own = Message.objects.filter(conversation__owner=user, conversation__original=None)
    tokens = Token.objects.filter(message__in=own).count()
    totals = own.aggregate(replies=Count("id", filter=Q(role=Role.ASSISTANT)), last=Max("created"))
    return totals | {"tokens": tokens, "megabytes": user.stored / 10**6}


@staff_only
@require_POST
def stop(request: HttpRequest, message_id: int) -> HttpResponse:
    reply = get_object_or_404(Message, pk=message_id)
    if reply.is_active:
        replies.halt(reply.conversation, Status.STOPPED)
    return render(request, "hosting/now.html", _now())


@staff_only
@require_POST
def suspend(request: HttpRequest, user_id: int, *, is_active: bool = False) -> HttpResponse:
    user = _subordinate(request, user_id)
    User.objects.filter(pk=user.pk).update(is_active=is_active)
    if is_active:
        jobs.wake(user.pk)
    else:
        for conversation in Conversation.objects.filter(owner=user, messages__in=leases.active()):
            replies.halt(conversation, Status.STOPPED)
    return HttpResponseClientRefresh()


@staff_only
@require_POST
def reset_link(request: HttpRequest, user_id: int) -> HttpResponse:
    user = _subordinate(request, user_id)
    if user.is_guest:
        raise Refusal("A guest has no password.")
    parts = [urlsafe_base64_encode(str(user.pk).encode()), default_token_generator.make_token(user)]
    title = f"{user.username} can choose a new password here, once, within three days."
    return _link(request, title, reverse("reset_password", args=parts))


@staff_only
@require_POST
def invite(request: HttpRequest) -> HttpResponse:
    places = Form.model_validate(request.POST.dict()).places
    who = "One person" if places == 1 else f"{places} people"
    title = f"{who} can sign up here within {invitations.LIFETIME.days} days."
    return _link(request, title, invitations.create(places))


@staff_only
@require_POST
def cancel_invitations(request: HttpRequest) -> HttpResponse:
    Invitation.objects.all().delete()
    return HttpResponseClientRefresh()


@staff_only
@require_POST
def export(request: HttpRequest) -> HttpResponseBase:
    if "everyone" in request.POST:
        return takeout.response(User.objects.iterator())
    chosen = Form.model_validate({"users": request.POST.getlist("users")}).users
    if not chosen:
        messages.warning(request, "Tick at least one person to export.")
        return redirect("dashboard")
    return takeout.response(User.objects.filter(pk__in=chosen))


def _subordinate(request: HttpRequest, user_id: int) -> User:
    user = get_object_or_404(User, pk=user_id)
    is_senior = isinstance(request.user, User) and request.user.is_superuser
    if user == request.user or ((user.is_staff or user.is_superuser) and not is_senior):
        raise Refusal("You cannot do that to yourself, and only an admin can to staff.", 403)
    return user


def _link(request: HttpRequest, title: str, path: str) -> HttpResponse:
    context = {"title": title, "url": request.build_absolute_uri(path)}
    return render(request, "hosting/link.html", context)

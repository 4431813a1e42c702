"""A person's own data: how much there is, taking it away, and deleting it."""

from django.contrib import messages
from django.contrib.auth import logout
from django.http import Http404, HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_POST
from django_htmx.http import HttpResponseClientRedirect

from accounts import guests, limits, storage, traffic
from accounts.models import User
from accounts.refusals import Refusal
from hosting import takeout
from memory import indexes


@never_cache
@require_GET
def page(request: HttpRequest) -> HttpResponse:
    user = _owner(request)
    stored = storage.measure(user) / limits.MB if user else 0
    context = {"person": user, "stored": stored, "limits": limits.of(user)}
    return render(request, "hosting/own_data.html", context)


@require_POST
def download(request: HttpRequest) -> HttpResponseBase:
    user = _person(request)
    traffic.count(f"takeout {user.pk}", 10, 600, "You have just downloaded it ten times.")
    return takeout.response([user])


@require_POST
def delete(request: HttpRequest) -> HttpResponse:
    user = _person(request)
    if user.is_guest and request.POST.get("proof", "").strip().lower() != "delete":
        raise Refusal("Type the word delete to confirm.")
    if not user.is_guest:
        traffic.count(f"deletion {user.pk}", 5, 300, "Too many wrong passwords. Wait a little.")
        if not user.check_password(request.POST.get("proof", "")):
            raise Refusal("That is not your password.", 403)
    collections = list(user.collections.values_list("pk", flat=True))
    user.delete()
    for pk in collections:
        indexes.drop(pk)
    logout(request)
    messages.success(request, "Your account and all its data have been deleted.")
    return HttpResponseClientRedirect("/accounts/login/")


def _owner(request: HttpRequest) -> User | None:
    """A guest keeps this right, even when the site has closed to guests."""
    guests.refuse_suspended_member(request)
    return request.user if isinstance(request.user, User) else guests.guest_of(request)


def _person(request: HttpRequest) -> User:
    if user := _owner(request):
        return user
    raise Http404

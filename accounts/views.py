from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from accounts import guests, keys
from accounts.text import checked


@login_required
@never_cache
def account(request: HttpRequest) -> HttpResponse:
    user = guests.owner(request)
    context = {"keys": user.api_keys.all(), "base_url": request.build_absolute_uri("/v1")}
    return render(request, "accounts/account.html", context)


@login_required
@require_POST
def create_key(request: HttpRequest) -> HttpResponse:
    user, name = guests.owner(request), checked(request.POST.get("name", ""), 60).strip()
    context = {"new_key": keys.create(user, name or "Unnamed"), "keys": user.api_keys.all()}
    return render(request, "accounts/keys.html", context)


@login_required
@require_POST
def revoke_key(request: HttpRequest, pk: int) -> HttpResponse:
    user = guests.owner(request)
    get_object_or_404(user.api_keys, pk=pk).delete()
    return render(request, "accounts/keys.html", {"keys": user.api_keys.all()})

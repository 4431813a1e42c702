from django.contrib.auth.decorators import login_required
from django.contrib.auth.views import PasswordResetConfirmView
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from accounts import guests, invitations, keys
from accounts.text import checked

reset_password = PasswordResetConfirmView.as_view(
    template_name="accounts/reset.html", post_reset_login=True, success_url="/"
)


def invitation(request: HttpRequest, token: str) -> HttpResponse:
    invitations.accept(request, token)
    return redirect("account_signup")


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

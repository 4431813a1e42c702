from typing import Any

from allauth.account import admin as allauth_admin
from django.contrib import admin
from django.contrib.auth.admin import UserAdmin
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from accounts.models import Access, ApiKey, User

admin.site.unregister(allauth_admin.EmailAddress)  # The site sends no mail.


@admin.register(User)
class PeopleAdmin(UserAdmin[User]):
    list_display = ("username", "is_guest", "is_active", "is_staff", "date_joined")
    list_filter = ("is_guest", "is_active", "is_staff")


@admin.register(ApiKey)
class ApiKeyAdmin(admin.ModelAdmin[ApiKey]):
    list_display = readonly_fields = ("name", "hint", "user", "created")
    search_fields = ("user__username", "hint")

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False


@admin.register(Access)
class AccessAdmin(admin.ModelAdmin[Access]):
    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        Access.objects.get_or_create(pk=1)
        return redirect("admin:accounts_access_change", 1)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Access | None = None) -> bool:
        return False

from allauth.account.decorators import secure_admin_login
from django.contrib import admin
from django.urls import include, path

from api.site import api
from api.v1.routes import v1

admin.site.login = secure_admin_login(admin.site.login)  # type: ignore[method-assign]
admin.site.site_header = admin.site.site_title = "CharlesGPT admin"

handler500 = "accounts.responses.server_error"
urlpatterns = [
    path("", include("hosting.urls")),
    path("", include("chat.urls")),
    path("", include("guide.urls")),
    path("memory/", include("memory.urls")),
    path("accounts/", include("accounts.urls")),
    path("api/", api.urls),
    path("v1/", v1.urls),
    path("admin/", admin.site.urls),
]

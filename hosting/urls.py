from django.urls import path

from hosting.views import own_data, probes, staff

urlpatterns = [
    path("healthz", probes.health),
    path("metrics", probes.metrics),
    path("accounts/data/", own_data.page, name="own_data"),
    path("accounts/data/download", own_data.download),
    path("accounts/data/delete", own_data.delete),
    path("staff/", staff.dashboard, name="dashboard"),
    path("staff/now", staff.now),
    path("staff/export", staff.export),
    path("staff/invite", staff.invite),
    path("staff/invitations/cancel", staff.cancel_invitations),
    path("staff/replies/<int:message_id>/stop", staff.stop),
    path("staff/users/<int:user_id>/suspend", staff.suspend),
    path("staff/users/<int:user_id>/reinstate", staff.suspend, {"is_active": True}),
    path("staff/users/<int:user_id>/reset", staff.reset_link),
]

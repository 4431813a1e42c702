from allauth.account import views as allauth
from django.urls import path

from accounts import views

# Only the parts of allauth that work without a mail server.
urlpatterns = [
    path("", views.account, name="account"),
    path("keys/", views.create_key, name="create_key"),
    path("keys/<int:pk>/revoke", views.revoke_key, name="revoke_key"),
    path("signup/", allauth.signup, name="account_signup"),
    path("invitations/<str:token>/", views.invitation, name="invitation"),
    path("password/reset/<uidb64>/<token>/", views.reset_password, name="reset_password"),
    path("login/", allauth.login, name="account_login"),
    path("logout/", allauth.logout, name="account_logout"),
    path("inactive/", allauth.account_inactive, name="account_inactive"),
    path("password/change/", allauth.password_change, name="account_change_password"),
    path("password/set/", allauth.password_set, name="account_set_password"),
]

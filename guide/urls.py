from django.urls import path

from guide import diagrams, views

urlpatterns = [
    path("about/", views.about),
    path("about/merges", diagrams.merges),
    path("about/sampling", diagrams.sampling),
    path("about/losses", diagrams.losses),
    path("experiments/", views.catalogue),
    path("experiments/<str:slug>/begin", views.begin),
    path("experiments/<str:slug>/card", views.card),
]

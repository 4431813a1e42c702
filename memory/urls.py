from django.urls import path

from memory.views import collections, lab

urlpatterns = [
    path("", collections.home, name="memory"),
    path("new", collections.create, name="new_collection"),
    path("<int:pk>/", collections.collection),
    path("<int:pk>/add", collections.add),
    path("<int:pk>/search", collections.search),
    path("<int:pk>/delete", collections.delete),
    path("<int:pk>/lab/", lab.lab),
    path("<int:pk>/lab/start", lab.start),
    path("documents/<int:pk>/", collections.document),
    path("documents/<int:pk>/delete", collections.delete_document),
    path("passages/<int:pk>/", collections.passage, name="passage"),
    path("runs/<int:pk>/", lab.run),
    path("runs/<int:pk>/maps", lab.maps),
    path("runs/<int:pk>/search", lab.search),
    path("runs/<int:pk>/cancel", lab.cancel),
    path("runs/<int:pk>/resume", lab.resume),
    path("runs/<int:pk>/delete", lab.delete),
]

from django.urls import URLPattern, URLResolver, include, path

from chat.views import actions, branches, inspector, notes, pages, panels, sharing, streams

message = [
    path("stream", streams.reply),
    path("replay", panels.replay),
    path("recall", notes.recall),
    path("editor", actions.editor),
    path("edit", actions.edit),
    path("regenerate", actions.regenerate),
    path("continue", actions.resume),
    path("fork", actions.fork),
    path("switch", actions.switch),
    path("draw", branches.draw),
    path("tree", branches.tree),
    path("compare", branches.compare),
]
conversation: list[URLPattern | URLResolver] = [
    path("", pages.conversation, name="conversation"),
    path("rename", pages.rename),
    path("delete", pages.delete),
    path("settings", panels.configure),
    path("preview", panels.preview),
    path("perplexity", panels.past_perplexity),
    path("thread", actions.refresh),
    path("send", actions.send),
    path("stop", actions.stop),
    path("pause", actions.pause),
    path("step", actions.step),
    path("inspect", inspector.token),
    path("removal", inspector.removal),
    path("removal/stream", inspector.removal_stream),
    path("shares", sharing.links),
    path("shares/new", sharing.share),
    path("shares/<uuid:share_id>/revoke", sharing.revoke),
    path("copy", sharing.copy),
    path("export.<str:kind>", sharing.export),
    path("messages/<int:message_id>/", include(message)),
]
urlpatterns = [
    path("", pages.home, name="home"),
    path("conversations", pages.listing, name="conversations"),
    path("conversations/remember", notes.read_conversations, name="read_conversations"),
    path("import", sharing.upload, name="import"),
    path("models/status", pages.model_status, name="model_status"),
    path("models/map", panels.token_map),
    path("models/neighbours", panels.neighbours),
    path("s/<uuid:pk>/", pages.shared, name="shared"),
    path("c/<uuid:pk>/", include(conversation)),
]

from django.apps import AppConfig
from django.contrib.auth.signals import user_logged_in


class ChatConfig(AppConfig):
    name = "chat"

    def ready(self) -> None:
        from chat.conversations import adopt_guest

        user_logged_in.connect(adopt_guest)

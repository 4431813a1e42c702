from api import conversations, steps
from api.base import make_api

api = make_api("CharlesGPT API", "api")
api.add_router("/chat", steps.router)
api.add_router("", conversations.router)

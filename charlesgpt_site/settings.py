"""Every setting that the environment can change is listed in docs/hosting.md."""

from pathlib import Path

import dj_database_url
import django_stubs_ext
from platformdirs import user_data_path

from charlesgpt_site import environment as env
from charlesgpt_site.secret import stored_secret

django_stubs_ext.monkeypatch()

# A wheel keeps templates and static files in this package, and a checkout keeps them beside it.
HERE = Path(__file__).resolve().parent
ASSETS = HERE if (HERE / "templates").is_dir() else HERE.parent
DATA_DIR = Path(env.text("DATA_DIR", user_data_path("charlesgpt"))).expanduser().resolve()
DATA_DIR.mkdir(mode=0o700, parents=True, exist_ok=True)

MODELS = env.names(
    "MODELS",
    "distilbert/distilgpt2,openai-community/gpt2-medium,HuggingFaceTB/SmolLM2-135M-Instruct",
)
MODEL_MEMORY_MB = env.number("MODEL_MEMORY_MB", 2500)
CACHE_MEMORY_MB = env.number("CACHE_MEMORY_MB", 750, least=1)


# For a guest, and for a member. CHARLESGPT_GUEST_STORED_MB changes the first of `stored_mb`.
_LIMITS = {
    "message_chars": (50_000, 50_000),
    "upload_mb": (100, 100),
    "unpacked_mb": (200, 400),
    "stored_mb": (200, 2_000),
    "streams": (20, 250),
    "replies": (4, 16),
    "jobs": (20, 200),
    "requests_per_minute": (3_000, 20_000),
}
LIMITS = {
    kind: {name: env.number(f"{kind}_{name}".upper(), pair[i]) for name, pair in _LIMITS.items()}
    for i, kind in enumerate(("guest", "member"))
}
NODE_REPLIES = env.number("NODE_REPLIES", 240)
GUESTS_PER_HOUR = env.number("GUESTS_PER_HOUR", 300)
ALL_GUESTS_MB = env.number("ALL_GUESTS_MB", 5_000)
ADDRESS_MB = env.number("ADDRESS_MB", 100_000)
GUEST_DAYS = env.number("GUEST_DAYS", 90, least=1, most=36_500)
STORAGE_METERS = ["chat.usage.stored_bytes", "memory.usage.stored_bytes"]

DEBUG = env.switch("DEBUG")
SECRET_KEY = env.text("SECRET_KEY") or stored_secret(DATA_DIR / "secret_key")
HOSTS = env.names("HOSTS")
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *HOSTS]
if env.switch("BEHIND_HTTPS"):  # Only then can these headers be trusted.
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    ALLAUTH_TRUSTED_PROXY_COUNT = 1
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_REDIRECT_EXEMPT = ["^healthz$", "^metrics$"]  # These are asked of each node directly.
    SECURE_HSTS_SECONDS = 30 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True

INSTALLED_APPS = [
    "hosting",
    "chat",
    "memory",
    "accounts",
    "model_service",
    "allauth",
    "allauth.account",
    "django_htmx",
    "django_tasks_db",
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "csp.middleware.CSPMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "accounts.traffic.TrafficMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "accounts.responses.RefusalMiddleware",
]
ASGI_MODULE = "charlesgpt_site.asgi"
ROOT_URLCONF = "charlesgpt_site.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
            "builtins": ["chat.rendering.formats"],
        },
    }
]
STATIC_URL = "/static/"
STATICFILES_DIRS = [ASSETS / "static"]

_DATABASE_URL = env.url("DATABASE_URL", "postgres", "postgresql", "sqlite")
DATABASES = {"default": dj_database_url.parse(_DATABASE_URL or f"sqlite:///{DATA_DIR}/db.sqlite3")}
if "sqlite" in DATABASES["default"]["ENGINE"]:
    DATABASES["default"]["CONN_MAX_AGE"] = None  # PostgreSQL has too few connections for this.
    DATABASES["default"]["OPTIONS"] = {
        "transaction_mode": "IMMEDIATE",
        "timeout": 20,
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL",
    }
else:
    DATABASES["default"].setdefault("OPTIONS", {}).setdefault("connect_timeout", 5)
DATA_UPLOAD_MAX_MEMORY_SIZE = 12 * 10**6  # A million characters, percent-encoded.
DATA_UPLOAD_MAX_NUMBER_FILES = max(200, LIMITS["member"]["jobs"])
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TASKS = {"default": {"BACKEND": "django_tasks_db.DatabaseBackend"}}

REDIS_URL = env.url("REDIS_URL", "redis", "rediss", "unix")
CHANNEL_LAYERS = {
    "default": (
        {
            "BACKEND": "channels_redis.pubsub.RedisPubSubChannelLayer",
            "CONFIG": {"hosts": [REDIS_URL]},
        }
        if REDIS_URL
        else {"BACKEND": "channels.layers.InMemoryChannelLayer", "CONFIG": {"capacity": 2000}}
    )
}
CACHES = {  # It holds only the counts of the rate limits.
    "default": (
        {"BACKEND": "django.core.cache.backends.redis.RedisCache", "LOCATION": REDIS_URL}
        if REDIS_URL
        else {
            "BACKEND": "django.core.cache.backends.locmem.LocMemCache",
            "OPTIONS": {"MAX_ENTRIES": 20_000},
        }
    )
}

AUTH_USER_MODEL = "accounts.User"
AUTHENTICATION_BACKENDS = ["allauth.account.auth_backends.AuthenticationBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
ACCOUNT_ADAPTER = "accounts.adapter.Adapter"
ACCOUNT_SIGNUP_FIELDS = ["username*", "password1*", "password2*"]
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_SESSION_REMEMBER = True
# A class shares one address, so the limits by address are wide. Those by account stay tight.
ACCOUNT_RATE_LIMITS = {
    "signup": "120/m/ip,1000/d/ip",
    "login": "240/m/ip",
    "login_failed": "120/m/ip,5/5m/key",
}
LOGIN_URL = "account_login"
LOGIN_REDIRECT_URL = LOGOUT_REDIRECT_URL = "/"
SESSION_COOKIE_AGE = max(GUEST_DAYS, 90) * 24 * 3600
CSRF_FAILURE_VIEW = "accounts.responses.csrf_failure"
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'self'"],
        "img-src": ["'self'", "data:"],
        "base-uri": ["'none'"],
        "form-action": ["'self'"],
        "frame-ancestors": ["'none'"],
        "object-src": ["'none'"],
    }
}

TIME_ZONE = "UTC"
USE_I18N = False
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "plain": {
            "class": "charlesgpt_site.logs.Formatter",
            "format": "%(asctime)s %(levelname)s %(message)s",
        }
    },
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["console"], "level": "WARNING"},
    # A refusal, such as a 503 while a model loads, is an answer and not a fault.
    "filters": {
        "faults": {"()": "django.utils.log.CallbackFilter", "callback": lambda r: r.exc_info}
    },
    "loggers": {
        "model_service": {"level": "INFO"},
        "pypdf": {"level": "CRITICAL"},  # It quotes the file.
        "django.request": {"filters": ["faults"]},
        "django.security.DisallowedHost": {"level": "CRITICAL"},
    },
}

import ast
import os

SECRET_KEY = "for tests"
ALLOWED_HOSTS = ["testserver"]
STATIC_URL = "static/"
DEFAULT_AUTO_FIELD = "rimeid.django.AutoField"
DATABASES = {"default": ast.literal_eval(os.environ["DATABASE"])}
INSTALLED_APPS = ["shop"]
ADMIN_APPS = ["admin", "auth", "contenttypes", "sessions", "messages"]
MIDDLEWARE = [
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
]
PROCESSORS = [
    "django.template.context_processors.request",
    "django.contrib.auth.context_processors.auth",
    "django.contrib.messages.context_processors.messages",
]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {"context_processors": PROCESSORS},
    }
]

"""Reads the environment. A value that makes no sense stops the program, with its name."""

import os
import sys


def text(name: str, default: object = "") -> str:
    return os.environ.get(f"CHARLESGPT_{name}", "").strip() or str(default)


def names(name: str, default: str = "") -> list[str]:
    return [item.strip() for item in text(name, default).split(",") if item.strip()]


def number(name: str, default: int, least: int = 0, most: int = 10**9) -> int:
    value = text(name, default)
    if not (value.isdecimal() and least <= int(value) <= most):
        sys.exit(f"CHARLESGPT_{name} must be a whole number from {least} to {most}, not {value!r}.")
    return int(value)


def switch(name: str) -> bool:
    if (value := text(name, 0)) not in ("0", "1"):
        sys.exit(f"CHARLESGPT_{name} must be 0 or 1, not {value!r}.")
    return value == "1"


def url(variable: str, *schemes: str) -> str:
    """The message leaves the value out, since it can hold a password."""
    value, starts = os.environ.get(variable, "").strip(), tuple(f"{s}://" for s in schemes)
    if value and not value.startswith(starts):
        sys.exit(f"{variable} must begin with {' or '.join(starts)}")
    return value

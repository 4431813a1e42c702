"""Guests, sign-in, API keys and limits."""

"""Tokens, moments and settings, made ready for the templates."""

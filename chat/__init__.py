"""Conversations, their replies, and the pages that show them."""

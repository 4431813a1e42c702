"""Finding passages, in plain Python. The chat and `memory_eval` both run this code.

Torch takes seconds to import, and the site must answer meanwhile. Only `expansion` imports it at
the top, and only jobs import that.
"""

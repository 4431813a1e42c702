"""Why a token is what it is."""

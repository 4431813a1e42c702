import secrets
from pathlib import Path

from filelock import FileLock


def stored_secret(path: Path) -> str:
    """The secret kept at `path`, made on first use and readable by this user alone."""
    with FileLock(path.with_suffix(".lock")):
        if not path.exists() or not path.read_text():
            path.touch(mode=0o600)
            path.write_text(secrets.token_urlsafe(50))
        return path.read_text()

"""Where data lives: a local path or an fsspec URL, whose credentials are never shown."""

import re

_USER = re.compile(r"(?<=://)[^\s/]*@|(?<=://)[^\s/:@]+:(?!\d+/)[^\s@]*@")
_QUERY = re.compile(r"(://[^\s?]*)\?[^\s'\"<>]*")


def redact(text: str) -> str:
    """Removes `user:password@` and the query string from every URL in `text`."""
    return _USER.sub("", _QUERY.sub(r"\1", _USER.sub("", text)))

"""Cleans a post's text for the readers."""

import hashlib
import re

MAX_CHARACTERS = 1000  # more than the encoders' tokens cover

_ADDRESSEES = re.compile(r"^(?:\s*\.?@[\w.-]+)+")
_LINK = re.compile(r"https?://\S+")
_MENTION = re.compile(r"@\w+(?:[.-]\w+)*")


def clean(text: str) -> str:
    """Drop who is answered, and blank other handles and links: they name, and do not claim."""
    text = _ADDRESSEES.sub("", text[: 4 * MAX_CHARACTERS])
    text = _MENTION.sub("@user", _LINK.sub("http", text))
    return " ".join(text.split())[:MAX_CHARACTERS]


def fingerprint(thread_id: str, source: str) -> int:
    """Recognises a training thread, and keeps nothing of it. A short id may be another's too."""
    identity = thread_id if len(thread_id) >= 16 else f"{thread_id} {clean(source)}"
    return int.from_bytes(hashlib.blake2b(identity.encode(), digest_size=7).digest())

"""Cleans a post's text for the readers."""

import hashlib
import re

MAX_CHARACTERS = 1000  # The encoders' token limit is reached well before this.

_ADDRESSEES = re.compile(r"^(?:\s*\.?@[\w.-]+)+")
_LINK = re.compile(r"https?://\S+")
_MENTION = re.compile(r"@\w+(?:[.-]\w+)*")


def clean(text: str) -> str:
    """Drop the handles that open a reply, and replace other handles and links with placeholders.

    They say who and where, which would let a model learn accounts and sites in place of claims.
    """
    text = _ADDRESSEES.sub("", text[: 4 * MAX_CHARACTERS])
    text = _MENTION.sub("@user", _LINK.sub("http", text))
    return " ".join(text.split())[:MAX_CHARACTERS]


def fingerprint(thread_id: str, source: str) -> int:
    """A hash by which a model recognises a thread that it was trained on.

    Short ids are often reused between data sets, so with those the source's text counts too.
    """
    identity = thread_id if len(thread_id) >= 16 else f"{thread_id} {clean(source)}"
    return int.from_bytes(hashlib.blake2b(identity.encode(), digest_size=7).digest())

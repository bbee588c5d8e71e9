"""Makes strangers' text safe to print."""

import unicodedata

_UNSAFE = {"Cc", "Cf", "Cs"}  # Escape codes, direction overrides, and halves of emoji.


def printable(text: str, limit: int | None = None) -> str:
    """One line that cannot move the cursor, recolour the screen or reorder itself."""
    line = " ".join(text.split())
    if limit and len(line) > limit:
        line = line[: limit - 1] + "…"
    return "".join(char for char in line if unicodedata.category(char) not in _UNSAFE)

"""Failures that a user can put right."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class TttError(Exception):
    """Its text is one line, which names the cause and then the remedy."""


def explain(error: "ValidationError") -> str:
    """Each wrong field with its reason. Never the value, which may be a secret."""
    return "; ".join(
        ": ".join(filter(None, [".".join(map(str, fault["loc"])), fault["msg"]]))
        for fault in error.errors()[:5]
    ).replace("Value error, ", "")

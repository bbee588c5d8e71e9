"""Failures that a user can put right."""

from collections.abc import Sequence
from typing import Any, Protocol


class Invalid(Protocol):
    """A validation error from pydantic or from FastAPI."""

    def errors(self) -> Sequence[Any]: ...


class TttError(Exception):
    """A failure that the user can put right. Its text is one line: the cause, then the remedy."""


def explain(error: Invalid) -> str:
    """Name each wrong field with its reason. The value is left out, because it may be a secret."""
    return "; ".join(
        ": ".join(filter(None, [".".join(map(str, fault["loc"])), fault["msg"]]))
        for fault in error.errors()[:5]
    ).replace("Value error, ", "")

"""Failures that a user can put right."""

from collections.abc import Sequence
from typing import Any, Protocol


class Invalid(Protocol):
    def errors(self) -> Sequence[Any]: ...


class TttError(Exception):
    """Its text is one line, which names the cause and then the remedy."""


def explain(error: Invalid) -> str:
    """Each wrong field with its reason. Never the value, which may be a secret."""
    return "; ".join(
        ": ".join(filter(None, [".".join(map(str, fault["loc"])), fault["msg"]]))
        for fault in error.errors()[:5]
    ).replace("Value error, ", "")

"""The two kinds of thing that the schema declares: tables and indexes."""

import re
from enum import StrEnum
from typing import Any, Generic, TypeVar

from msgspec import msgpack

Id = TypeVar("Id", bound=str | int)
Value = TypeVar("Value")

ONLY_ROW = ""  # The id to use in a table of one row, whose key and field have no variable.

_VARIABLE = re.compile(r"\{\w+\}")


class Writer(StrEnum):
    """The part of ttt that owns a table. Each value is the name of its folder in `stream`."""

    DETECTOR = "detector"
    ALERTER = "alerter"
    SENDER = "sinks"
    INGEST = "sources"
    WORKER = "worker"


class Table(Generic[Id, Value]):
    """Declares values of one type, each kept as MessagePack in a field of a hash.

    The last variable in `key` and `field` is a row's id. Any variables before it are the scope,
    which is given when the table is opened. With the key "thread:{thread}" and the field
    "id:{post}", `transaction.table(TABLE, "t").get("p")` reads the field "id:p" of "thread:t".
    """

    def __init__(self, key: str, field: str, value_type: Any, writer: Writer) -> None:
        self.key = key
        self.field = field
        self.writer = writer
        self.decoder: msgpack.Decoder[Value] = msgpack.Decoder(value_type)
        self.has_id_in_field = field.endswith("}")
        self.field_prefix = _VARIABLE.sub("", field)
        self._key_format = _VARIABLE.sub("{}", key)

    def key_prefix(self, *scope: str) -> str:
        """The key within a scope. If a row's id is part of the key, it is still to be appended."""
        return self._key_format.format(*scope, "")


class Index:
    """Declares a set of ids that is sorted by a number, their rank. Its variables are its scope."""

    def __init__(self, key: str, writer: Writer) -> None:
        self.key = key
        self.writer = writer
        self._key_format = _VARIABLE.sub("{}", key)

    def name(self, *scope: str) -> str:
        return self._key_format.format(*scope)

"""Reads the posts that a Python program passes: dicts, our own messages, or a DataFrame."""

from collections.abc import Iterable, Iterator, Mapping
from numbers import Number
from typing import Any, NoReturn

from replay.readers.dates import DateOrder
from replay.readers.formats import PlacedRow, add_rows
from replay.readers.ours import SHEET, column_name
from replay.recording import Recording
from stream.messages import Content, InvalidMessage
from ttt_core.errors import TttError

Item = tuple[object, object]  # Its number or its label in a DataFrame's index, and the post.


def read_items(items: Iterable[Item], recording: Recording, order: DateOrder | None) -> None:
    """Add posts from memory. A bad row raises an error here, though in a file it is skipped."""

    def rows() -> Iterator[PlacedRow]:
        for place, item in items:
            if isinstance(item, Content):
                recording.add(item)
            elif isinstance(item, Mapping):
                yield f"Row {place}", _without_label(item)
            else:
                yield f"Row {place}", InvalidMessage(f"a {type(item).__name__} is not a post")

    add_rows(rows(), recording, order, _refuse)


def items_of_frame(frame: Any) -> Iterator[Item]:
    """A pandas DataFrame's rows, read as the same table would be from a file."""
    names = [column_name(str(name)) for name in frame.columns]
    if twice := [name for name in names if name and names.count(name) > 1]:
        raise TttError(f"Two columns are named {twice[0]}. Rename one.")
    places = list(frame.index)
    # An index may be a column that was set aside, as by set_index("id").
    if levels := [n for n in frame.index.names if n and column_name(str(n)) not in names]:
        frame = frame.reset_index(levels)
    # This gives the frame's own spelling of each column's name.
    columns = {column_name(str(name)): name for name in frame.columns}
    rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
    _refuse_rounded_parents(rows, columns)
    for place, row in zip(places, rows, strict=True):
        if "text" in columns:  # pandas reads an empty text as missing, and "112" as a number.
            row[columns["text"]] = _as_text(row[columns["text"]])
        yield place, row | {SHEET: True}


def _refuse_rounded_parents(rows: list[dict[Any, Any]], columns: dict[str, Any]) -> None:
    """Catch long parent ids that pandas made into floats, and the user then made whole again."""
    if not columns.keys() >= {"id", "parent_id"}:
        return
    ids = {str(row[columns["id"]]) for row in rows}
    rounded = {f"{float(id):.0f}" for id in ids if id.isdecimal() and len(id) > 15} - ids
    for row in rows:
        if (parent := str(row[columns["parent_id"]])) in rounded:
            raise TttError(f"The parent_id {parent} was rounded as a number. Load ids as text.")


def _as_text(cell: object) -> object:
    """A cell that is neither a number nor missing is left for validation to judge."""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, Number):
        return str(cell)
    return "" if cell is None else cell


def _without_label(row: Mapping[Any, Any]) -> dict[str, Any]:
    """Scoring needs no labels, so a column of them may be in any form."""
    return {str(name): value for name, value in row.items() if column_name(str(name)) != "label"}


def _refuse(where: str, error: InvalidMessage) -> NoReturn:
    raise TttError(
        f"{where}: {error}. Correct it or leave it out. "
        "A post has id, thread_id, parent_id, created_at and text."
    ) from None

"""Splits text into rows: JSON, one object a line or as one document, or CSV."""

import csv
import json
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from typing import Any, TextIO

from replay.readers.ours import SHEET, column_name
from stream.messages import Ambiguous, InvalidMessage, decode_object

MAX_LINE = 1 << 26  # In characters. It also limits a file that is one JSON document.
MAX_TITLE_LINES = 50
SEPARATORS = ",;\t|"
HEADINGS = {"id", "thread_id", "parent_id", "created_at", "text", "type"}

Row = tuple[int, dict[str, Any] | InvalidMessage]  # With its line's number.


def rows_of(text: TextIO) -> Iterator[Row]:
    lines = iter(partial(text.readline, MAX_LINE), "")
    top: list[str] = []
    for line in islice(lines, MAX_TITLE_LINES):
        top.append(line)
        start = line.strip()
        if start in ("{", "[") or start.startswith(("[{", "[ {")):
            return _document_rows(line + text.read(MAX_LINE), len(top), bool(text.read(1)))
        if start.startswith("{"):
            break
        if separator := _separator_of(line):
            return _unless_rounded(_csv_rows(chain([line], lines), separator, len(top)))
    return _json_rows(chain(top, lines))


def _json_rows(lines: Iterable[str]) -> Iterator[Row]:
    for number, line in enumerate(lines, 1):
        if len(line) == MAX_LINE:
            yield number, Ambiguous(f"it is longer than {MAX_LINE:,} characters. Split it")
        elif line := line.strip().lstrip("\ufeff"):  # Joined files each bring a byte order mark.
            try:
                yield number, decode_object(line)
            except InvalidMessage as error:
                yield number, error


def _document_rows(text: str, number: int, is_too_long: bool) -> Iterator[Row]:
    """Objects, or arrays of them, laid out over any number of lines."""
    if is_too_long:
        yield number, Ambiguous("a JSON document this large must be written as JSON Lines")
    decoder, end = json.JSONDecoder(), 0
    while True:
        start = end
        while start < len(text) and text[start] in "[], \t\r\n":
            start += 1
        if start == len(text):
            return
        number += text.count("\n", end, start)
        try:
            value, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            yield number, Ambiguous(f"not JSON from here on ({error}). Correct it")
            return
        yield number, value if isinstance(value, dict) else InvalidMessage("not a JSON object")
        number += text.count("\n", start, end)


def _separator_of(line: str) -> str | None:
    for separator in SEPARATORS:
        names = {column_name(cell) for cell in line[:10_000].split(separator)}
        if len(names & HEADINGS) > 1:
            return separator
    return None


def _csv_rows(lines: Iterator[str], separator: str, first: int) -> Iterator[Row]:
    last_line = ""

    def remembered() -> Iterator[str]:
        nonlocal last_line
        for line in lines:
            last_line = line
            yield line

    csv.field_size_limit(MAX_LINE)
    reader = csv.reader(remembered(), delimiter=separator, skipinitialspace=True, strict=True)
    header: list[str] = []
    while True:
        number = first + reader.line_num
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            is_cut = not last_line.endswith(("\n", "\r")) and reader.line_num + first - number < 20
            if first + reader.line_num - number > 1 and not is_cut:
                yield number, Ambiguous("a quotation mark is never closed. Correct it")
            yield number, InvalidMessage(f"cut off, or wrongly quoted ({error})")
            continue
        if not header:
            header = [column_name(cell) for cell in cells]
            if twice := [name for name in filter(None, header) if header.count(name) > 1]:
                yield number, Ambiguous(f"two columns are named {twice[0]}. Rename one")
        elif any(cell.strip() for cell in cells[len(header) :]):
            yield number, InvalidMessage(f"it has more cells than the header's {len(header)}")
        elif not any(map(str.strip, cells)) or _is_header(header, cells):
            continue
        elif len(cells) < len(header) and not last_line.endswith(("\n", "\r")):
            yield number, InvalidMessage("it is cut off")
        else:
            yield number, dict(zip(header, cells, strict=False)) | {SHEET: True}


def _unless_rounded(rows: Iterable[Row]) -> Iterator[Row]:
    """Refuse a file whose long ids all end in zeros, because a spreadsheet keeps only 15 digits."""
    suspects: list[tuple[int, str]] = []
    any_whole = False
    for number, row in rows:
        id = str(row.get("id", "")).strip() if isinstance(row, dict) else ""
        if id.isdecimal() and len(id) > 16:
            any_whole = any_whole or bool(id[15:].strip("0"))
            suspects += [(number, id)] * (len(suspects) < 2)
        yield number, row
    if len(suspects) > 1 and not any_whole:
        number, id = suspects[0]
        yield number, Ambiguous(f"the id {id} and the rest were rounded. Export ids as text")


def _is_header(header: list[str], cells: list[str]) -> bool:
    """Whether a row is the header again, as it is where files have been joined."""
    return all(column_name(cell[:40]) == name for cell, name in zip(cells, header, strict=False))

"""Reads dates as people and programs spell them."""

import re
import warnings
from contextlib import suppress
from datetime import UTC, datetime
from typing import Literal

from dateutil import parser

from stream.messages import Ambiguous, InvalidMessage
from ttt_core.errors import TttError

DateOrder = Literal["day-first", "month-first"]

_NUMBER = re.compile(r"\d+([.,]\d+)?")
_PACKED = re.compile(r"(19|20)\d\d(0\d|1[0-2])[0-3]\d([0-2]\d[0-5]\d[0-5]\d)?")
_YEAR_LAST = re.compile(r"(?:[A-Za-z]+,? )?(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d)(.*)")
# These zone names have one meaning each. CST, IST and BST have several, so they are refused.
_HOURS = {
    "EST": -5,
    "EDT": -4,
    "MST": -7,
    "MDT": -6,
    "PST": -8,
    "PDT": -7,
    "CET": 1,
    "CEST": 2,
    "JST": 9,
}
_ZONES = {name: hours * 3600 for name, hours in _HOURS.items()}
REMEDY = (
    "Write dates as 2015-01-07T12:00:00Z, or give --date-order day-first or month-first "
    "(date_order= in Python)"
)


class Dates:
    """Reads one file's dates, and learns from them whether the file puts days or months first."""

    def __init__(self, order: DateOrder | None) -> None:
        self.where = ""  # The line that is being read, for messages.
        self._order = order
        self._doubt: str | None = None

    def read(self, value: object, from_sheet: bool = False) -> tuple[datetime, datetime | None]:
        """The time, and a second reading if it is ambiguous. The first then puts the day first."""
        text = " ".join(str(value).split())
        try:
            if _NUMBER.fullmatch(text):
                return _from_number(text, from_sheet), None
            if re.fullmatch(r"[\d.,]+e\+?\d+", text, re.IGNORECASE):
                raise Ambiguous(f"the time {text} was rounded by a spreadsheet. Export it as text")
            with suppress(ValueError):
                return _aware(datetime.fromisoformat(text)), None
            if parts := _YEAR_LAST.fullmatch(text):
                return self._year_last(parts)
            return _spelt_out(text), None
        except InvalidMessage:
            raise
        except (ValueError, OverflowError, OSError, TypeError):
            raise InvalidMessage(f"{text[:40]!r} is not a date") from None

    def is_month_first(self) -> bool:
        if self._doubt and not self._order:
            raise TttError(f"{self._doubt} could be day first or month first. {REMEDY}.")
        return self._order == "month-first"

    def _year_last(self, parts: re.Match[str]) -> tuple[datetime, datetime | None]:
        first, second, year, rest = int(parts[1]), int(parts[3]), int(parts[4]), parts[5]
        year += 2000 * (year < 100)
        if first != second and max(first, second) <= 12 and parts[2] != ".":
            self._doubt = self._doubt or f"{self.where}: {parts[0]!r}"
            day_first = _spelt_out(f"{year}-{second}-{first}{rest}")
            return day_first, _spelt_out(f"{year}-{first}-{second}{rest}")
        order: DateOrder = "month-first" if second > 12 else "day-first"
        if parts[2] == "." and max(first, second) <= 12:
            order = self._order or order  # Nearly all who write dots put the day first.
        month, day = (first, second) if order == "month-first" else (second, first)
        time = _spelt_out(f"{year}-{month}-{day}{rest}")
        if first != second:
            if self._order not in (None, order):
                raise Ambiguous(f"{parts[0]!r} is {order}, but the file is {self._order}. Use one")
            self._order = order
        return time, None


def _from_number(text: str, from_sheet: bool) -> datetime:
    if _PACKED.fullmatch(text):
        return _aware(datetime.strptime(text.ljust(14, "0"), "%Y%m%d%H%M%S"))
    number = float(text.replace(",", "."))
    if from_sheet and 36_000 < number < 60_000:  # As days, these are the years 1998 to 2064.
        raise Ambiguous(f"{text} may be a spreadsheet's count of days. Format the column as dates")
    while number > 1e11:  # It is in milliseconds, microseconds or nanoseconds.
        number /= 1000
    return datetime.fromtimestamp(number, UTC)


def _spelt_out(text: str) -> datetime:
    text = re.sub(r"(?:GMT|UTC)(?=[+-]\d)", "", text)  # dateutil reads GMT+1 as an hour behind.
    text = re.sub(r" (\d\d?)\.(\d\d)(?:\.(\d\d))?$", lambda m: f" {m[1]}:{m[2]}:{m[3] or 0}", text)
    with warnings.catch_warnings(action="error", category=parser.UnknownTimezoneWarning):
        try:
            # dateutil fills in what a text leaves out. With two different defaults, that shows.
            one, other = (
                parser.parse(text, default=datetime(n, n % 9, n % 9), tzinfos=_ZONES)
                for n in (2000, 2004)
            )
        except parser.UnknownTimezoneWarning:
            raise Ambiguous(f"the time zone in {text!r} is unclear. Write it as +01:00") from None
    if one != other:
        raise InvalidMessage(f"{text[:40]!r} lacks a year, a month or a day")
    return _aware(one)


def _aware(time: datetime) -> datetime:
    return time if time.tzinfo else time.replace(tzinfo=UTC)

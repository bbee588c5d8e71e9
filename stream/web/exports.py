"""Writes the list of threads, and the threads that have verdicts, as files."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Any

from stream.web.queries import Queries
from stream.web.views import ThreadRow

COLUMNS = (
    "thread_id claim_id risk probability posts began_at updated_at "
    "alert verdict muted subscriptions link text"
)
# This finds each place where a spreadsheet could begin a formula. That is the start of a cell,
# and also after any character that another locale takes for a separator.
_FORMULA = re.compile(r'(^|[;\t\r\n])(?=[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20])')


def threads_as_jsonl(queries: Queries, subscription: str | None) -> Iterator[str]:
    for rows in queries.all_threads(subscription):
        yield "".join(row.model_dump_json(ensure_ascii=True) + "\n" for row in rows)


def threads_as_csv(queries: Queries, subscription: str | None) -> Iterator[str]:
    yield "\ufeff" + _lines([COLUMNS.split()])  # Without this mark, Excel misreads UTF-8.
    for rows in queries.all_threads(subscription):
        yield _lines(map(_cells, rows))


def labelled_posts(queries: Queries) -> Iterator[str]:
    """Each thread that has a verdict, as `ttt train` and `ttt evaluate` read it."""
    for thread_id, verdict in list(queries.decisions.verdicts.items()):
        head, posts = queries.whole_thread(thread_id)
        lines = []
        for _, node in posts if head.has_source else ():
            post: dict[str, Any] = {
                "id": node.id,
                "thread_id": thread_id,
                "parent_id": node.declared_parent,
                "created_at": datetime.fromtimestamp(node.created_at, UTC).isoformat(),
                "text": node.text,
                "author_id": node.author_id,
            }
            if node.id == thread_id:
                post |= {"url": head.url, "event": head.event, "language": head.language}
                post["label"] = verdict.label
            lines.append(json.dumps(post) + "\n")
        yield "".join(lines)


def _cells(row: ThreadRow) -> list[str]:
    fields = row.model_dump(mode="json")
    fields["alert"] = min((alert.state for alert in row.alerts), default=None)  # "firing" wins.
    fields["subscriptions"] = ", ".join(row.subscriptions)
    if re.fullmatch(r"\d{12,}", row.thread_id):
        fields["thread_id"] = f"'{row.thread_id}"  # A spreadsheet would round it as a number.
    cells = ("" if fields[name] is None else str(fields[name]) for name in COLUMNS.split())
    return [_FORMULA.sub(r"\1'", cell) for cell in cells]


def _lines(rows: Iterable[list[str]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()

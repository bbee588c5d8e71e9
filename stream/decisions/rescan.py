"""When the subscriptions change, a stage looks at its threads again, a few with each batch."""

from stream.decisions.watchlist import Watchlist
from stream.stores.records import RescanProgress
from stream.stores.views import Ranks, Rows

AT_A_TIME = 200  # Scoring this many sources holds a batch up for less than a second.


class Rescan:
    """Walks an index of threads from the newest to the oldest, once for each watchlist.

    The index's ranks must count up from 1. Progress is stored in the row `progress_id`, so a
    rescan carries on after a restart. The stage that uses it owns both the index and the row.
    """

    def __init__(
        self, threads: Ranks, progress: Rows[str, RescanProgress], progress_id: str
    ) -> None:
        self._threads = threads
        self._progress = progress
        self._progress_id = progress_id

    def next_threads(self, watchlist: Watchlist) -> list[str]:
        progress = self._progress.get(self._progress_id)
        if not progress or progress.version != watchlist.version:
            progress = RescanProgress(watchlist.version)
        if not progress.up_to:
            return []
        found = self._threads.stored(progress.up_to, count=AT_A_TIME, descending=True)
        progress.up_to = min(found.values()) - 1 if len(found) == AT_A_TIME else 0
        self._progress.put(self._progress_id, progress)
        return list(found)

    def is_done(self, watchlist: Watchlist) -> bool:
        return self._progress.get(self._progress_id) == RescanProgress(watchlist.version, 0)

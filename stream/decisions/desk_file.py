"""Keeps people's decisions in the file that the `desk_file` setting names."""

from pathlib import Path
from threading import Lock

from stream.decisions.in_force import Decisions
from stream.decisions.messages import DECISIONS, Decision, Subscription
from stream.messages import InvalidMessage, decode
from ttt_core.cache import replacing
from ttt_core.errors import TttError


class FileDecisions(Decisions):
    """Decisions that outlive the process in a JSON Lines file. An embedded run's page uses it."""

    def __init__(self, path: Path, built_in: Subscription) -> None:
        super().__init__(built_in)
        self._path = path
        self._writing = Lock()
        self.apply(self._load().values())

    def record(self, decision: Decision) -> None:
        with self._writing:
            # The file is read again, because another run may have written to it.
            in_force = self._load() | {decision.key: decision}
            try:
                with replacing(self._path) as draft:
                    draft.write_bytes(b"".join(d.encode() + b"\n" for d in in_force.values()))
            except OSError as error:
                raise TttError(
                    f"Cannot write {self._path}: {error.strerror}. Name another with TTT_DESK_FILE."
                ) from None
            self.apply([decision])

    def _load(self) -> dict[str, Decision]:
        try:
            lines = self._path.read_bytes().splitlines() if self._path.exists() else []
            decisions = [decode(line, DECISIONS) for line in lines if line.strip()]
        except (OSError, InvalidMessage) as error:
            raise TttError(f"Cannot read {self._path}: {error}. Correct it or move it.") from None
        return {decision.key: decision for decision in decisions}

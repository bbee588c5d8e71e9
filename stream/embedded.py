"""Both stages in one process, for laptops, evaluation and backtests."""

from collections.abc import Sequence

from stream.alerter import Alerter
from stream.detector import Detector
from stream.messages import Alert, Finding, Input, Score
from stream.store import MemoryStore, Store
from stream.transaction import Transaction


class Pipeline:
    def __init__(self, detector: Detector, alerter: Alerter, store: Store | None = None) -> None:
        self._detector = detector
        self._alerter = alerter
        self.store = store or MemoryStore()

    def process(self, messages: Sequence[Input]) -> list[Score | Alert]:
        """The scores that a batch gives, each followed by the alerts that it caused."""
        checkpoint = self.store.checkpoint()
        transaction = Transaction(self.store)
        findings: list[Finding] = self._detector.process(messages, transaction)
        outputs: list[Score | Alert] = []
        for finding in findings:
            if isinstance(finding, Score):
                outputs.append(finding)
            outputs += self._alerter.process([finding], transaction)
        self.store.commit(transaction.changes(), checkpoint, checkpoint)
        return outputs

"""Both stages in one process, for laptops, evaluation and backtests."""

from collections.abc import Sequence

from stream.alerter import Alerter
from stream.detector import Detector, OnRefusal
from stream.messages import Alert, Input, Score
from stream.stores.local_store import LocalStore
from stream.stores.store import Store
from stream.stores.transaction import Transaction


class Pipeline:
    def __init__(self, detector: Detector, alerter: Alerter, store: Store | None = None) -> None:
        self._detector = detector
        self._alerter = alerter
        self.read_ahead = detector.read_ahead
        self.store = store or LocalStore()

    def process(
        self, messages: Sequence[Input], on_refusal: OnRefusal = lambda post, reason: None
    ) -> list[Score | Alert]:
        """The scores that a batch gives, each followed by the alerts that it caused."""
        transaction = Transaction(self.store)
        findings = self._detector.process(messages, transaction, on_refusal)
        outputs = self._alerter.process(findings, transaction)
        transaction.commit()
        return outputs

    def is_rescanning(self) -> bool:
        """Whether an empty batch has work to do, because of what people have decided."""
        return self._detector.is_rescanning(self.store) or self._alerter.is_rescanning(self.store)

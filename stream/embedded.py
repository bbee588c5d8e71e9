"""Both stages in one process, with no Kafka between them."""

from collections.abc import Sequence

from stream.alerter.alerter import Alerter
from stream.detector.detector import Detector, OnRefusal, ignore_refusal
from stream.messages import Alert, Input, Score
from stream.stores.sqlite_store import SqliteStore
from stream.stores.store import Store
from stream.stores.transaction import Transaction


class EmbeddedStages:
    """Passes each batch through the Detector and the Alerter, in one transaction on one store.

    `ttt.Pipeline` is built on it. A worker runs the same two stages with Kafka between them.
    """

    def __init__(self, detector: Detector, alerter: Alerter, store: Store | None = None) -> None:
        self.detector = detector
        self.alerter = alerter
        self.store = store or SqliteStore()

    def process(
        self,
        messages: Sequence[Input],
        on_refusal: OnRefusal = ignore_refusal,
        coming: Sequence[Input] = (),
    ) -> list[Score | Alert]:
        """The scores that a batch gives, each followed by the alerts that it caused."""
        transaction = Transaction(self.store)
        updates = self.detector.process(messages, transaction, on_refusal, coming)
        outputs = self.alerter.process(updates, transaction)
        transaction.commit()
        return outputs

    def is_rescanning(self) -> bool:
        """Whether even an empty batch has work to do, because of what people have decided."""
        return self.detector.is_rescanning(self.store) or self.alerter.is_rescanning(self.store)

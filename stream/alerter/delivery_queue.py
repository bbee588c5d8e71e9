"""The alerts that wait for each sink."""

import time

from msgspec import structs

from stream.stores import schema
from stream.stores.records import AlertRecord, Delivery
from stream.stores.transaction import Transaction


class DeliveryQueue:
    """One sink's queue. The Alerter adds to it, and that sink's sender removes what it has sent.

    A delivery is stored in the same transaction as its alert, so a crash cannot lose only one.
    """

    def __init__(self, sink: str, transaction: Transaction) -> None:
        self._transaction = transaction
        self._deliveries = transaction.table(schema.DELIVERIES, sink)
        self._order = transaction.index(schema.DELIVERY_ORDER, sink)

    def add(self, alert: AlertRecord, shard: str) -> None:
        number = self._transaction.next_number(schema.DELIVERY_COUNTER, shard)
        # The alert is copied, because it may resolve before this batch is committed.
        self._deliveries.put(str(number), Delivery(structs.replace(alert), time.time()))
        self._order.put(str(number), number)

    def oldest(self) -> str | None:
        """The id of the next delivery to make."""
        return next(iter(self._order.stored(count=1)), None)

    def get(self, delivery_id: str) -> Delivery | None:
        return self._deliveries.get(delivery_id)

    def remove(self, delivery_id: str) -> None:
        self._deliveries.put(delivery_id, None)
        self._order.put(delivery_id, None)

    def size(self) -> int:
        return self._order.stored_size()

"""Each sink's queue. It lives in the store, and is written together with the alert itself."""

import time

from msgspec import Struct, structs

from stream.cases import Firing
from stream.stores.transaction import Transaction


class Delivery(Struct):
    firing: Firing
    queued_at: float


def order_of(sink: str) -> str:
    return f"queue:{sink}"


def deliveries_of(sink: str) -> str:
    return f"deliveries:{sink}"


def enqueue(firing: Firing, transaction: Transaction) -> None:
    for sink in firing.sinks:
        number = transaction.count("deliveries")
        delivery = Delivery(structs.replace(firing), time.time())  # it may resolve in this batch
        transaction.put((deliveries_of(sink), str(number)), delivery)
        transaction.rank(order_of(sink), str(number), number)

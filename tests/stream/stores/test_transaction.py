from random import Random
from unittest.mock import patch

import pytest

from stream.stores import schema
from stream.stores.declarations import ONLY_ROW
from stream.stores.sqlite_store import SqliteStore
from stream.stores.transaction import Transaction


@pytest.mark.parametrize("seed", range(10))
def test_tables_and_indexes_behave_as_dicts_whatever_is_prefetched(seed):
    dice, store, committed = Random(seed), SqliteStore(), {"a": {}, "b": {}}
    for _ in range(20):
        transaction = Transaction(store)
        expected = {scope: dict(rows) for scope, rows in committed.items()}
        for _ in range(15):
            scope, id, value = (
                dice.choice("ab"),
                dice.choice("uvwxyz"),
                dice.choice([None, 0, 1, 2]),
            )
            rows = transaction.table(schema.POST_NUMBERS, scope)
            ranks, plain = transaction.index(schema.UNWATCHED, scope), expected[scope]
            match dice.randrange(6):
                case 0 | 1:
                    rows.put(id, value)
                    ranks.put(id, value)
                    plain.pop(id, None) if value is None else plain.update({id: value})
                case 2:
                    rows.prefetch(dice.sample("uvwxyz", 3))
                    ranks.prefetch_up_to(dice.randrange(3))
                    if value:
                        rows.prefetch_ids()
                case 3:
                    assert rows.get(id) == plain.get(id)
                case 4:
                    assert rows.ids() == sorted(plain)
                    assert ranks.members() == sorted(sorted(plain), key=plain.get)
                case 5:
                    up_to, stored = ranks.stored_up_to(value or 0)
                    assert up_to >= (value or 0)
                    assert stored == {m: r for m, r in committed[scope].items() if r <= up_to}
        if dice.random() < 0.8:
            transaction.commit()
            committed = expected


def test_a_key_is_spelt_as_it_is_declared():
    transaction = Transaction(SqliteStore())
    assert transaction.table(schema.HEADS).address("{t}") == ("thread:{t}", "head")
    assert transaction.table(schema.NODES, "{t}").address(7) == ("thread:{t}", "7")
    assert transaction.table(schema.POST_NUMBERS, "t").address("p") == ("thread:t", "id:p")
    assert transaction.table(schema.CURSOR).address(ONLY_ROW) == ("ingest", "cursor")
    assert transaction.index(schema.DEADLINES, "detector:3", "").name == "deadlines:detector:3:"


@pytest.mark.counts_trips
def test_prefetched_rows_of_many_tables_come_in_one_trip():
    store = SqliteStore()
    transaction = Transaction(store)
    heads, claims = transaction.table(schema.HEADS), transaction.table(schema.CLAIMS)
    with patch.object(store, "read", wraps=store.read) as read:
        heads.prefetch("abc")
        claims.prefetch("xyz")
        assert read.call_count == 0
        assert [*map(heads.get, "abc"), *map(claims.get, "xyz")] == [None] * 6
    assert read.call_count == 1

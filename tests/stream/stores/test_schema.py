"""The schema is the only place that spells a key, and each table has one owner."""

import re

import pytest

from stream.stores import schema
from stream.stores.declarations import Index, Table
from tests.servers import ROOT

DECLARED = {name: found for name, found in vars(schema).items() if isinstance(found, Table | Index)}
SOURCES = {
    file.relative_to(ROOT).as_posix(): file.read_text()
    for package in ("ttt", "replay", "stream")
    for file in (ROOT / package).rglob("*.py")
    if not file.is_relative_to(ROOT / "stream/stores")
}

# Version 1 of the format. Users' Redis holds these, so none may change without a migration.
RELEASED_TABLES = """
thread:{} head, thread:{} {}, thread:{} id:{}, locations:{} {}, author:{}:{} {}, erased:{} {},
shard:{} rank, shard:{} cases, shard:{} claims, shard:{} deliveries, shard:{} began:{},
rescans unwatched:{}, rescans cases:newest, rescans rulings, ruled {}, cases {}, claims {},
claim-terms {}, claim-terms threads, claim-profiles {}, thread-terms {}, deliveries:{} {},
told:{} {}, ledgers:{} {}, ingest cursor, ingest:followed {},
deadlines:{}:{}, expiry:{}:{}, tombstones:{}:{}, unwatched:{}, risk:{}, cases:newest, claim:{},
claims-by-risk:{}, queue:{}
"""


def pattern_of(declared):
    return re.sub(r"{\w+}", "{}", f"{declared.key} {getattr(declared, 'field', '')}".strip())


@pytest.mark.parametrize("name", DECLARED)
def test_only_its_writer_names_a_table(name):
    users = {file for file, text in SOURCES.items() if re.search(rf"schema\.{name}\b", text)}
    assert {file.split("/")[1] for file in users} == {DECLARED[name].writer}


def test_nothing_goes_round_the_schema():
    way_round = (
        r"stores\.schema import|store\.(read|hashes|ranked|due|size)\(|\bChanges\(|\bIndex\("
    )
    assert [file for file, text in SOURCES.items() if re.search(way_round, text)] == []


def test_each_released_table_is_declared_once():
    patterns = [pattern_of(declared) for declared in DECLARED.values()]
    assert len(set(patterns)) == len(patterns)
    assert {pattern.strip() for pattern in RELEASED_TABLES.split(",")} <= set(patterns)


def test_the_docs_list_every_key():
    storage = (ROOT / "docs/architecture.md").read_text().partition("## Storage")[2]
    documented = {re.sub(r"[A-Z]+", "{}", key) for key in re.findall(r"`([\w:-]+)`", storage)}
    assert {pattern_of(declared).split()[0] for declared in DECLARED.values()} <= documented

import csv
import io

import pytest

from replay.readers import read
from replay.trees import trees
from stream.messages import Delete
from stream.web import queries
from tests.stream.web.conftest import HOSTILE, ODD_ID

TOKEN = "sixteen characters"


@pytest.fixture
def client(client_of, receiver):
    return client_of(sinks=receiver.sinks(["slack"]))


def test_threads_are_ranked_and_paged(client):
    listed = client.get("/api/threads").json()
    risks = [thread["risk"] for thread in listed["threads"]]
    assert (listed["total"], risks) == (3, sorted(risks, reverse=True))
    assert client.get("/api/threads?offset=1&limit=1").json()["threads"] == listed["threads"][1:2]


def test_a_large_tree_comes_in_pages(client, monkeypatch):
    monkeypatch.setattr(queries, "POSTS_PER_PAGE", 3)
    pages = [client.get("/api/thread", params={"id": ODD_ID, "start": n}).json() for n in (0, 3)]
    assert [([p["id"] for p in page["tree"]], page["next_start"]) for page in pages] == [
        ([ODD_ID, "a", "b"], 3),
        (["c"], None),
    ]


def test_erased_text_leaves_the_api_at_once(client, site):
    site.running.process([Delete(id="b"), Delete(id="fire")])
    assert "second" not in client.get("/api/thread", params={"id": ODD_ID}).text
    assert client.get("/api/thread?id=fire").status_code == 404
    assert "BREAKING" not in client.get("/api/threads").text


def test_subscriptions_name_sinks_and_never_carry_their_addresses(client):
    def add(query="", **rule):
        return client.post(
            f"/api/subscriptions{query}", json={"name": "a b", "words": ["x"], **rule}
        )

    assert add(sinks=["teams"]).json() == {
        "detail": "There is no sink 'teams'. The settings name: slack."
    }
    assert add(url="http://127.0.0.1:1").status_code == 422
    assert [add(query).status_code for query in ("", "", "?replace=true")] == [201, 409, 201]
    assert "hush" not in client.get("/api/subscriptions").text + client.get("/openapi.json").text
    assert [client.delete("/api/subscriptions/a b").status_code for _ in range(2)] == [204, 404]


def test_verdicts_export_as_labels_that_training_reads(client, tmp_path):
    for thread, label in [
        (ODD_ID, "rumour"),
        ("calm", "non-rumour"),
        ("fire", "rumour"),
        ("fire", None),
    ]:
        client.put("/api/verdict", json={"thread_id": thread, "label": label}).raise_for_status()
    assert client.put("/api/verdict", json={"thread_id": "x", "label": "rumour"}).status_code == 404
    (tmp_path / "labels").write_bytes(client.get("/api/export/labels.jsonl").content)
    found = {
        t.id: (t.is_rumour, [p.parent for p in t.posts]) for t in trees(read(tmp_path / "labels"))
    }
    assert found == {ODD_ID: (True, [0, 0, 0, 1]), "calm": (False, [0])}


@pytest.mark.parametrize("separator", ",;")
def test_no_cell_of_the_csv_is_a_formula(client, separator):
    text = client.get("/api/export/threads.csv").content.decode("utf-8-sig")
    cells = [cell for row in csv.reader(io.StringIO(text), delimiter=separator) for cell in row]
    assert not [cell for cell in cells if cell.startswith(tuple("=+-@"))]
    assert "'=1+1 <script>" in text
    assert HOSTILE in client.get("/api/export/threads.jsonl").text


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "evil.example"}, 403),
        ({"host": "127.0.0.1.evil.example:80"}, 403),
        ({"origin": "http://evil.example"}, 403),
        ({"origin": "http://127.0.0.1:1"}, 403),
        ({"origin": "null"}, 403),
        ({"host": "[::1]:80", "origin": "http://[::1]:80"}, 200),
        ({"host": "desk.example", "origin": "https://desk.example"}, 200),
    ],
)
def test_other_sites_are_refused(client_of, site, headers, status):
    client = client_of(page_url="https://desk.example/")
    assert (
        client.put("/api/mute", json={"thread_id": "fire"}, headers=headers).status_code == status
    )
    assert bool(site.decisions.muted) == (status == 200)


def test_a_token_guards_all_that_holds_text(client_of):
    client = client_of(token=TOKEN)
    paths = client.get("/openapi.json").json()["paths"]
    for path, methods in paths.items():
        for method in methods:
            status = client.request(
                method, path, headers={"authorization": "Bearer no"}
            ).status_code
            assert status == (401 if path.startswith("/api") else 200)
    assert {"/healthz", "/readyz", "/metrics", "/api/threads"} < paths.keys()
    assert client.get("/api/threads", headers={"authorization": f"Bearer {TOKEN}"}).is_success


def test_a_huge_body_is_refused(client):
    assert client.post("/api/subscriptions", content=b" " * 300_000).status_code == 413

import json
import shutil

import pytest

from ttt_core.errors import TttError
from ttt_core.files import SHIPPED, load_model

EVENTS = ["charliehebdo", "ferguson", "germanwings-crash", "ottawashooting", "sydneysiege"]


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(SHIPPED, tmp_path / "model")


def test_the_shipped_weights_fit_in_30_mb():
    assert 0 < sum(file.stat().st_size for file in SHIPPED.iterdir()) < 30e6


@pytest.mark.parametrize("event", EVENTS)
def test_each_event_has_weights_that_never_saw_it(model, event):
    for spelling in (event, event.upper(), f"{event}-all-rnr-threads", event.replace("-", " ")):
        assert set(model.card.weights_for(spelling).events) == set(EVENTS) - {event}


@pytest.mark.parametrize("event", [None, "a flood"])
def test_other_threads_get_the_live_weights(model, event):
    assert model.weights_for(event) == f"{model.version}/live"


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        ("live.safetensors", lambda content: content[:-1] + b"?", "checksum"),
        ("live.safetensors", lambda content: b"", "checksum"),
        ("card.json", lambda content: content[:99], "Invalid JSON"),
        ("card.json", lambda c: c.replace(b'"format_version": 1', b'"format_version": 9'), "newer"),
        ("card.json", lambda c: c.replace(b'"width": 32', b'"width": 64'), "does not fit"),
        ("card.json", lambda c: c.replace(b'"name": "live"', b'"name": "../x"'), "name"),
    ],
)
def test_a_broken_file_is_named(folder, name, damage, cause):
    (folder / name).write_bytes(damage((folder / name).read_bytes()))
    with pytest.raises(TttError, match=cause):
        load_model(folder)


def test_a_model_that_lacks_a_held_out_event_is_refused(folder):
    card = json.loads((folder / "card.json").read_text())
    card["weights"].pop()
    (folder / "card.json").write_text(json.dumps(card))
    with pytest.raises(TttError, match="no weights leave out sydneysiege"):
        load_model(folder)

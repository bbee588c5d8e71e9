"""The docs' examples run, and what they say of the code is true."""

import doctest
import os
import re
import signal
import threading
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest

from stream.decisions.messages import Subscription
from stream.worker.connections import open_connections
from stream.worker.service import run_worker
from tests.servers import ROOT, is_consumed, messages_of, wait_for
from tests.threads import post
from ttt.stages import build_stages

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
ARCHITECTURE = (ROOT / "docs/architecture.md").read_text()
PATH = re.findall(r"^\| \d \| `(stream/\S+\.py)` \| `(\w+)` \|", ARCHITECTURE, re.MULTILINE)


def test_the_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failed, tried = doctest.testfile(str(ROOT / "docs/python.md"), module_relative=False)
    assert (failed, tried > 20) == (0, True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_paths_lead_somewhere(page):
    text = page.read_text()
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
    for path in re.findall(r"`((?:ttt|replay|stream|ttt_core|deploy|tests)/[\w/.]*)`", text):
        assert (ROOT / path).exists(), path


def calls_while_a_reply_raises_an_alert(settings):
    """The functions of PATH that a worker enters, in order, from when the reply is sent."""
    calls = []

    def note(frame, event, _):
        call = frame.f_code.co_filename.removeprefix(f"{ROOT}/"), frame.f_code.co_name
        # A generator is entered again each time that it resumes.
        if event == "call" and call in PATH and call not in calls[-1:]:
            calls.append(call)

    def drive(broker):
        try:
            broker.send([post("t", replay="r"), *(post(f"r{n}", replay="r") for n in range(6))])
            wait_for(lambda: is_consumed(broker) and not is_rescanning(), 60)
            assert not messages_of(broker, broker.alerts)
            calls.clear()
            broker.send([post("the eighth post", replay="r")])
            wait_for(lambda: messages_of(broker, broker.alerts), 60)
        finally:
            os.kill(os.getpid(), signal.SIGTERM)

    def is_rescanning():
        shards = (f"detector:{n}" for n in range(settings.partitions))
        store = connections.store
        return alerter.is_rescanning(store) or any(detector.is_rescanning(store, s) for s in shards)

    with open_connections(settings) as connections:
        connections.decisions.record(
            Subscription(name="s", everything=True, fire_at=1e-6, min_posts=8)
        )
        detector, alerter = build_stages(settings, connections.decisions)
        threading.Thread(target=drive, args=[connections.broker]).start()
        threading.setprofile(note)
        run_worker(connections, detector, alerter, None)
    return calls


def test_a_reply_takes_the_documented_path(settings, fast_model):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        calls = pool.submit(calls_while_a_reply_raises_an_alert, settings).result()
    assert len(PATH) == 8
    assert calls == [*PATH[:5], *PATH[:2], *PATH[5:]]

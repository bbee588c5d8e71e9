import os
import shutil
from contextlib import ExitStack, contextmanager

import httpx
import pytest
from selenium import webdriver

from stream.messages import Flush
from stream.settings import Settings
from stream.web.queries import Queries
from stream.web.server import listen, page_app, serving
from tests.threads import pipeline, post, watching_all

HOSTILE = "=1+1 <script>document.title='owned'</script><img src=x> @everyone <!channel>;=2+2"
ODD_ID = "at://did:plc:a/b?c=d&e#f"


class Site:
    def __init__(self, model):
        self.decisions = watching_all(1e-6, 0)
        self.running = pipeline(model, decisions=self.decisions)
        self.running.process(
            [
                post(ODD_ID, ODD_ID, text=HOSTILE, url="javascript:alert(1)"),
                post("a", ODD_ID, seconds=5, text=HOSTILE),
                post("b", ODD_ID, seconds=6, text="second"),
                post("c", ODD_ID, "a", seconds=7, text="under the first"),
                post("fire", "fire", text="BREAKING: reports of a fire, 3 dead, police say"),
                post("calm", "calm", text="Lovely morning, thinking of you all"),
                Flush(),
            ]
        )

    @contextmanager
    def served(self, port=0, **settings):
        app = page_app(Queries(self.running.store, self.decisions), Settings(**settings))
        with listen("127.0.0.1", port) as listener, serving(app, listener) as address:
            yield address


@pytest.fixture
def site(model):
    return Site(model)


@pytest.fixture
def client_of(site):
    with ExitStack() as held:

        def client_of(**settings):
            address = held.enter_context(site.served(**settings))
            return held.enter_context(httpx.Client(base_url=address))

        yield client_of


def open_browser():
    options = webdriver.ChromeOptions()
    flags = ["headless", "disable-gpu", "disable-dev-shm-usage", "disable-background-networking"]
    flags += ["host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1", "window-size=1280,800"]
    for flag in flags + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    return webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))


@pytest.fixture(scope="session")
def browser():
    if not shutil.which("chromedriver"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("install Chromium and its driver")
    with open_browser() as driver:
        yield driver

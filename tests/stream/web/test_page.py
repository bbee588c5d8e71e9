"""The page in headless Chromium."""

from urllib.parse import quote

import pytest
from selenium.webdriver import ActionChains, Keys

from stream.decisions.messages import Verdict
from stream.messages import Delete
from tests.servers import free_ports, wait_for
from tests.stream.web.conftest import HOSTILE, ODD_ID
from tests.threads import post


class Page:
    def __init__(self, browser):
        self.browser = browser

    def texts(self, selector):
        script = """return [...document.querySelectorAll(arguments[0])]
            .filter(node => node.checkVisibility()).map(node => node.textContent)"""
        return self.browser.execute_script(script, selector)

    def shows(self, selector, text):
        wait_for(lambda: text in " ".join(self.texts(selector)), 20, 0.05)

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()


@pytest.fixture
def page(browser):
    browser.set_window_size(1280, 800)
    browser.get_log("browser")
    yield Page(browser)
    browser.get("about:blank")


def test_a_post_stays_text(page, site):
    with site.served() as address:
        page.browser.get(f"{address}#thread={quote(ODD_ID, safe='')}")
        page.shows("#summary", HOSTILE)
        assert page.texts("#tree .text") == [HOSTILE, "under the first", "second"]
        assert page.texts("main script, main img, #summary a") == []
        assert page.texts("#chart .fired")
        assert (page.browser.title, page.browser.get_log("browser")) == ("ttt triage", [])


def test_triage_by_keyboard_while_the_list_changes(page, site):
    with site.served() as address:
        page.browser.get(address)
        page.shows("#threads", "BREAKING")
        page.press("j")
        page.shows("#summary", "BREAKING")
        for key, badge in [("a", "acknowledged"), ("m", "muted"), ("r", "ruled a rumour")]:
            page.press(key)
            page.shows("#summary", badge)
        assert (site.decisions.muted, site.decisions.verdicts["fire"].label) == ({"fire"}, "rumour")
        assert len(site.decisions.acknowledged) == 1

        site.running.process([post("new", "new", text="Just in")])
        page.shows("#threads", "Just in")
        assert "BREAKING" in page.browser.switch_to.active_element.text
        site.running.process([Delete(id="fire")])
        page.shows("#detail-state", "This thread is gone")
        wait_for(lambda: "BREAKING" not in page.browser.page_source, 20)


def test_subscribing_and_filtering(page, site):
    with site.served() as address:
        page.browser.get(address)
        page.shows("#threads", "Lovely")
        page.find("#open-subscriptions").click()
        page.find("[name=name]").send_keys("Blaze", Keys.ENTER)
        page.shows("#subscribe-error", "it watches nothing")
        page.find("[name=words]").send_keys("FIRE, smoke", Keys.ENTER)
        page.shows("#subscription-list", "FIRE, smoke")
        page.press(Keys.ESCAPE)
        page.find("#filter").send_keys("Blaze")
        page.shows("#list-state", "No threads yet")
        site.running.process([])
        page.shows("#threads", "BREAKING")
        assert len(page.texts("#threads li")) == 1


def test_export_downloads_a_file(page, site, tmp_path):
    allow = {"behavior": "allow", "downloadPath": str(tmp_path)}
    page.browser.execute_cdp_cmd("Browser.setDownloadBehavior", allow)
    with site.served() as address:
        page.browser.get(address)
        page.shows("#threads", "Lovely")
        page.find("#open-exports").click()
        page.find("[data-file='threads.csv']").click()
        wait_for((tmp_path / "threads.csv").exists, 20)
    assert len((tmp_path / "threads.csv").read_text().splitlines()) == 4


def test_a_phone_a_token_and_a_lost_connection(page, site):
    [port], token = free_ports(1), "sixteen-characters"
    page.browser.set_window_size(390, 800)
    with site.served(port, token=token) as address:
        page.browser.get(address)
        page.shows("#login", "needs its token")
        page.press(token, Keys.ENTER)
        page.shows("#threads", "BREAKING")
        page.find("#threads a").click()
        page.shows("#summary", "BREAKING")
        assert page.texts("#threads") == []
        assert page.browser.execute_script("return document.body.scrollWidth <= innerWidth")
    page.shows("#trouble", "Cannot reach ttt")
    with site.served(port, token=token):
        page.shows("#connection", "Live")
        page.find("#back").click()
        page.shows("#threads", "Lovely")


def test_a_claim_lists_its_threads_and_one_can_be_taken_out(page, site):
    site.running.process([post("echo", "echo", seconds=60, text="Police say 3 dead in a fire")])
    with site.served() as address:
        page.browser.get(address)
        page.shows("#threads", "Lovely")
        page.press("c")
        page.shows("#threads", "2 threads")
        page.press("j")
        page.shows("#claim-threads", "Police say 3 dead")
        assert page.texts("#spread .curve")

        site.decisions.record(Verdict(thread_id="fire", label="non-rumour"))
        site.running.process([])
        page.shows("#claim-threads li:last-child", "lowered by a verdict")
        page.find("#claim-threads li:last-child a").click()
        page.shows("#summary", "2 threads make this claim")
        page.find("#separate").click()
        wait_for(lambda: site.decisions.separated == {"echo"}, 20)
        site.running.process([])
        wait_for(lambda: len(page.texts("#threads li")) == 4, 20)
        assert page.browser.get_log("browser") == []

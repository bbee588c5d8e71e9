import os
import uuid
from contextlib import closing

import pytest
import redis

from stream.kafka.broker import Broker
from stream.settings import Settings
from stream.stores.read_cache import ReadCache
from tests.servers import PHEME, Servers
from tests.stand_ins import Bluesky, Receiver
from tests.threads import scrambled
from ttt_core.cache import cache_folder
from ttt_core.files import load_model


@pytest.fixture(scope="session", autouse=True)
def isolated_environment(tmp_path_factory):
    """No test sees the developer's settings or cache, or can reach PHEME or Bluesky."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("TTT_")]:
            patch.delenv(name)
        # But the int8 encoders are shared: they are slow to derive, and named by their recipe.
        (encoders := cache_folder() / "encoders").mkdir(parents=True, exist_ok=True)
        patch.setenv("TTT_CACHE", str(tmp_path_factory.mktemp("cache")))
        (cache_folder() / "encoders").symlink_to(encoders)
        patch.setenv("TTT_PHEME_URL", "http://127.0.0.1:1/")
        patch.setenv("TTT_JETSTREAM", "ws://127.0.0.1:1/subscribe")
        patch.setenv("TTT_APPVIEW", "http://127.0.0.1:1/")
        patch.chdir(tmp_path_factory.mktemp("cwd"))
        yield


def pytest_addoption(parser):
    parser.addoption(
        "--no-prefetch", action="store_true", help="Run every test without prefetching."
    )


def switch_prefetching_off(monkeypatch):
    for name in ("expect_fields", "expect_hash", "expect_ranks"):
        monkeypatch.setattr(ReadCache, name, lambda *_: None)
    for name in ("detector.detector.prefetch", "alerter.alerter.prefetch"):
        monkeypatch.setattr(f"stream.{name}", lambda *_: None)
    monkeypatch.setattr("stream.alerter.alerter.prefetch_threads", lambda *_: None)


@pytest.fixture(autouse=True)
def no_prefetch_option(request, monkeypatch):
    if request.config.getoption("--no-prefetch"):
        if request.node.get_closest_marker("counts_trips"):
            pytest.skip("it checks what prefetching saves")
        switch_prefetching_off(monkeypatch)


@pytest.fixture(params=["prefetch", "no prefetch"])
def with_and_without_prefetching(request, monkeypatch):
    if request.param == "no prefetch":
        switch_prefetching_off(monkeypatch)


@pytest.fixture(scope="session")
def model():
    return load_model(exact=True)


@pytest.fixture(scope="session")
def fast_model():
    return load_model()


@pytest.fixture(scope="session")
def touchy_model(model):
    return scrambled(model, k=4, layers=2)


@pytest.fixture(scope="session")
def pheme_archive():
    if not PHEME.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("set PHEME_ARCHIVE to PHEME's path")
    return PHEME


@pytest.fixture(scope="session")
def servers(tmp_path_factory):
    with Servers(tmp_path_factory.mktemp("servers")) as running:
        yield running


@pytest.fixture
def receiver():
    with Receiver() as running:
        yield running


@pytest.fixture
def bluesky():
    with Bluesky() as running:
        yield running


@pytest.fixture
def settings(servers):
    namespace = f"test-{uuid.uuid4().hex[:8]}"
    return Settings(broker=servers.broker, redis=servers.redis, namespace=namespace, partitions=3)


@pytest.fixture
def broker(settings):
    with closing(Broker(settings)) as connected:
        yield connected


@pytest.fixture
def redis_client(settings):
    with redis.Redis.from_url(settings.redis) as client:
        yield client

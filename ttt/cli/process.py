"""Settings for the whole process. Only the command changes these, and never the Python API."""

import atexit
import gc
import logging
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event


@contextmanager
def loading_for_a_long_run() -> Iterator[None]:
    """Import torch and load the model inside this block. It tunes Python for the run after it."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
    # torch and transformers leave a million objects, which each full collection would walk.
    gc.freeze()
    atexit.register(gc.unfreeze)  # Otherwise native libraries report leaks at exit.
    gc.set_threshold(200_000)
    # Each call to torch or ONNX Runtime gives up the GIL, and by default waits 5 ms to get it back.
    sys.setswitchinterval(0.0005)


def start_logging() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("stream").setLevel(logging.INFO)


def stop_on_signal() -> Event:
    """An event that SIGINT and SIGTERM set, in place of ending the process."""
    stop = Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    return stop

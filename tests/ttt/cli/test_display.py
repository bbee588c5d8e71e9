"""The lines that the command prints for people."""

import pytest

import ttt
from tests.threads import at
from ttt.cli import display


@pytest.mark.parametrize(
    ("notifies", "muted", "mark"),
    [(True, False, "ALERT"), (False, False, "same claim"), (False, True, "muted")],
)
def test_an_alert_that_does_not_notify_says_why(notifies, muted, mark):
    source = {"id": "t", "parent_id": None, "created_at": at(0), "text": "a fire"}
    _, alert = ttt.Pipeline(fire_at=1e-6).add(source)
    with display.out.capture() as printed:
        display.print_line(alert.model_copy(update={"notifies": notifies, "muted": muted}))
    assert f" {mark} " in printed.get()

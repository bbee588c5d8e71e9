"""What a person sees. Results go to standard output, and progress to standard error."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.table import Column, Table
from rich.text import Text

from replay.summary import Summary
from stream.decisions.messages import Subscription
from stream.messages import Alert, Message, Score
from stream.web.views import ThreadView
from ttt.terminal import printable

MEANING = "A score estimates an unverified claim, not a false one. It is a lead for a person."
LOG_EVERY = 10.0  # Seconds between lines of progress, when there is no terminal for a bar.
BARS = "▁▂▃▄▅▆▇█"

out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)


def note(text: str) -> None:
    err.print(printable(text), style="dim", soft_wrap=True)


@contextmanager
def progress(task: str, quiet: bool = False) -> Iterator[Callable[[int, int], None]]:
    """Yields a function that takes how much is done, and of how much."""
    bar = Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=out if out.is_terminal else err,  # Alerts must print above the bar, not through it.
        transient=True,
        redirect_stdout=False,
        disable=quiet or not err.is_terminal,
    )
    row = bar.add_task(task, total=None)
    logged = time.monotonic()

    def advance(done: int, total: int) -> None:
        nonlocal logged
        bar.update(row, completed=done, total=total)
        if bar.disable and not quiet and time.monotonic() - logged > LOG_EVERY:
            note(f"{task}: {done:,} of {total:,}")
            logged = time.monotonic()

    if bar.disable:
        yield advance
    else:
        with bar:
            yield advance


def print_json(outputs: Iterable[Message]) -> None:
    sys.stdout.writelines(output.model_dump_json(ensure_ascii=True) + "\n" for output in outputs)
    sys.stdout.flush()


def print_line(output: Score | Alert) -> None:
    if isinstance(output, Score):
        kind, style = "provisional" if output.provisional else f"window {output.window}", "dim"
    else:
        kind, style = ("ALERT", "bold red") if output.state == "firing" else ("resolved", "green")
        if output.state == "firing" and not output.notifies:
            kind, style = "muted" if output.muted else "same claim", "red"
    line = Text.assemble(
        (f"{output.at:%Y-%m-%d %H:%M:%S} ", "dim"),
        (f"{kind:<11} {output.probability if output.risk is None else output.risk:.2f} ", style),
        (f"{_posts(output.posts):>9}  {printable(output.thread_id)}  ", "dim"),
        printable(output.source.text, 280) if output.source else "",
    )
    if out.is_terminal:
        line.truncate(out.width, overflow="ellipsis")
    out.print(line, soft_wrap=True)


def print_alerts(alerts: Iterable[Alert]) -> None:
    for alert in alerts:
        if alert.notifies and alert.reason != "expired":  # The other alerts would bury these.
            print_line(alert)


def print_subscription(subscription: Subscription) -> None:
    terms = [
        *subscription.words,
        *(f'"{phrase}"' for phrase in subscription.phrases),
        *subscription.hashtags,
        *subscription.authors,
    ]
    facts = [
        "every thread" if subscription.everything else ", ".join(terms),
        subscription.exclude and f"not {', '.join(subscription.exclude)}",
        subscription.fire_at and f"alerts at {subscription.fire_at:g}",
        subscription.min_posts > 1 and f"from {subscription.min_posts} posts",
        "in shadow" if subscription.shadow else f"at most {subscription.max_per_hour} an hour",
        subscription.sinks is not None and f"to {', '.join(subscription.sinks) or 'no sink'}",
    ]
    out.print(
        printable(f"{subscription.name}: {'; '.join(map(str, filter(None, facts)))}"),
        soft_wrap=True,
    )


def print_summary(summary: Summary, riskiest: Iterable[ThreadView], seconds: float) -> None:
    table = Table(
        Column("Risk", justify="right"),
        Column("Over time", no_wrap=True),
        Column("Posts", justify="right"),
        Column("Alert"),
        Column("Source post", ratio=1),
        box=box.SIMPLE_HEAD,
        expand=True,
    )
    for thread in riskiest:
        history = [point.risk for point in thread.history[:: 1 + len(thread.history) // 11]]
        table.add_row(
            f"{thread.risk:.2f}",
            "".join(BARS[min(int(p * len(BARS)), len(BARS) - 1)] for p in history),
            str(thread.posts),
            thread.alerts[-1].state if thread.alerts else "",
            Text(printable(thread.text, 140)),
        )
    if table.rows:
        out.print(table)
    out.print(
        f"{_posts(summary.posts)} in {summary.threads:,} threads gave {summary.scores:,} "
        f"scores and {summary.fired:,} alerts, of which {summary.notified:,} notify, "
        f"in {seconds:.1f} s ({summary.posts / seconds:,.0f} posts/s).",
        soft_wrap=True,
    )
    out.print(MEANING, style="dim", soft_wrap=True)


def _posts(count: int) -> str:
    return f"{count:,} post" + "s" * (count != 1)

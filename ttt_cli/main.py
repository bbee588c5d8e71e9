"""The entry point. Commands import what they need when they run, so that --help is quick."""

import os
import sys
from io import TextIOWrapper

import typer

from ttt_cli import ingest, live, measure, operate, play, subscribe, train
from ttt_cli.terminal import printable
from ttt_core.errors import TttError

app = typer.Typer(
    help="Spots rumours on social media while they are still spreading.\n\n"
    "A score estimates that a thread carries an unverified claim, not that the claim is false. "
    "It is a lead for a person.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # they would print local variables, passwords among them
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    play.demo,
    play.replay,
    live.worker,
    live.serve,
    live.watch,
    train.train,
    measure.evaluate,
    measure.backtest,
    operate.erase,
    operate.rebuild,
):
    app.command()(command)
app.add_typer(subscribe.app, name="subscribe")
app.add_typer(ingest.app, name="ingest")
app.add_typer(operate.dead_letters, name="dead-letters")


def main() -> None:
    # By default torch's idle threads spin, and starve the other workers on the machine.
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # not every terminal can show every post
    try:
        app()
    except TttError as error:
        sys.exit(f"ttt: {printable(str(error))}")

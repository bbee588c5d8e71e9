"""The entry point. Commands import what they need when they run, so that --help is quick."""

import os
import sys
from io import TextIOWrapper
from typing import Annotated

import typer

import ttt
from ttt.cli import ingest, live, measure, operate, play, subscribe, train
from ttt.terminal import printable
from ttt_core.errors import TttError

app = typer.Typer(
    help="Spots rumours on social media while they are still spreading.\n\n"
    "A score estimates that a thread carries an unverified claim, not that the claim is false. "
    "It is a lead for a person.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # They would print local variables, including passwords.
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


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"ttt {ttt.__version__}")
        raise typer.Exit


@app.callback()
def common_options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


def main() -> None:
    # By default torch's idle threads spin, and starve the other workers on the machine.
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # Not every terminal can show every post.
    try:
        app()
    except TttError as error:
        sys.exit(f"ttt: {printable(str(error))}")

"""ttt subscribe."""

from typing import Annotated, Any

from typer import Argument, Option, Typer

from ttt_cli import options
from ttt_core.errors import TttError

app = Typer(
    help="Choose what is watched. Until someone does, every thread is.", no_args_is_help=True
)

Name = Annotated[str, Argument(metavar="NAME")]


def _terms(flag: str, help: str) -> Any:
    return Option(flag, metavar="TEXT", help=f"{help} May be repeated.")


@app.command()
def add(
    name: Name,
    words: Annotated[list[str] | None, _terms("--word", "A whole word.")] = None,
    phrases: Annotated[list[str] | None, _terms("--phrase", "Words in a row.")] = None,
    hashtags: Annotated[list[str] | None, _terms("--hashtag", "With or without its #.")] = None,
    authors: Annotated[list[str] | None, _terms("--author", "An id; on Bluesky, a DID.")] = None,
    exclude: Annotated[list[str] | None, _terms("--exclude", "Rules a thread out.")] = None,
    everything: Annotated[bool, Option("--everything", help="Watch every thread.")] = False,
    fire_at: options.FireAt = None,
    clear_below: options.ClearBelow = None,
    min_posts: Annotated[int | None, Option(help="No alert on a smaller thread.")] = None,
    sinks: Annotated[list[str] | None, _terms("--sink", "Deliver only here. Default: all.")] = None,
    max_per_hour: Annotated[
        int | None, Option(help="The rest are summarised. Default: 30.")
    ] = None,
    every_thread: Annotated[
        bool, Option("--every-thread", help="Deliver each alert, not one for each claim.")
    ] = False,
    shadow: Annotated[bool, Option("--shadow", help="Record alerts, and deliver none.")] = False,
    any_language: Annotated[
        bool, Option("--any-language", help="Alert in languages the model was not trained on.")
    ] = False,
    replace: Annotated[bool, Option("--replace", help="Replace one of this name.")] = False,
    broker: options.Broker = None,
    namespace: options.Namespace = None,
    config: options.Config = None,
) -> None:
    """Watch each thread whose source post has any of these terms, and no exclusion."""
    from stream.cluster import open_desk
    from stream.settings import load_settings, subscription
    from ttt_cli import display

    settings = load_settings(config, broker=broker, namespace=namespace)
    rule = subscription(
        name=name,
        words=words and [word for listed in words for word in listed.split(",") if word.strip()],
        phrases=phrases,
        hashtags=hashtags,
        authors=authors,
        exclude=exclude,
        everything=everything,
        fire_at=fire_at,
        clear_below=clear_below,
        min_posts=min_posts,
        sinks=sinks,
        max_per_hour=max_per_hour,
        every_thread=every_thread,
        shadow=shadow,
        any_language=any_language,
    )
    settings.check_sinks(rule)
    with open_desk(settings) as (_, desk):
        if name in desk.subscriptions and not replace:
            raise TttError(f"There is already a subscription {name!r}. Add --replace.")
        desk.record(rule)
    display.print_subscription(rule)


@app.command("list")
def list_subscriptions(
    json: Annotated[bool, Option("--json", help="One object a line.")] = False,
    broker: options.Broker = None,
    namespace: options.Namespace = None,
    config: options.Config = None,
) -> None:
    """Show the subscriptions."""
    from stream.cluster import open_desk
    from stream.settings import load_settings
    from ttt_cli import display

    with open_desk(load_settings(config, broker=broker, namespace=namespace)) as (_, desk):
        if not desk.subscriptions:
            display.note("Nobody has subscribed, so workers score every thread.")
        for rule in desk.subscriptions.values():
            display.print_json([rule]) if json else display.print_subscription(rule)


@app.command()
def remove(
    name: Name,
    broker: options.Broker = None,
    namespace: options.Namespace = None,
    config: options.Config = None,
) -> None:
    """Stop watching. Its alerts resolve."""
    from stream.cluster import open_desk
    from stream.desk.decisions import Unsubscribe
    from stream.settings import load_settings
    from ttt_cli import display

    with open_desk(load_settings(config, broker=broker, namespace=namespace)) as (_, desk):
        if name not in desk.subscriptions:
            raise TttError(f"There is no subscription {name!r}. See ttt subscribe list.")
        desk.record(Unsubscribe(name=name))
    display.out.print(f"Removed {name}.")

"""ttt subscribe."""

from typing import Annotated, Any

from typer import Argument, Option, Typer

from ttt.cli import options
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
    from stream.decisions.subscriptions import check_sinks, make_subscription
    from stream.kafka.broker import open_broker
    from stream.kafka.control_topic import open_decisions
    from stream.settings import load_settings
    from ttt.cli import display

    settings = load_settings(config, broker=broker, namespace=namespace)
    subscription = make_subscription(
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
    check_sinks(subscription, settings)
    with open_broker(settings) as kafka, open_decisions(kafka, settings) as decisions:
        if name in decisions.subscriptions and not replace:
            raise TttError(f"There is already a subscription {name!r}. Add --replace.")
        decisions.record(subscription)
    display.print_subscription(subscription)


@app.command("list")
def list_subscriptions(
    json: Annotated[bool, Option("--json", help="One object a line.")] = False,
    broker: options.Broker = None,
    namespace: options.Namespace = None,
    config: options.Config = None,
) -> None:
    """Show the subscriptions."""
    from stream.kafka.broker import open_broker
    from stream.kafka.control_topic import open_decisions
    from stream.settings import load_settings
    from ttt.cli import display

    settings = load_settings(config, broker=broker, namespace=namespace)
    with open_broker(settings) as kafka, open_decisions(kafka, settings) as decisions:
        if not decisions.subscriptions:
            display.note("Nobody has subscribed, so workers score every thread.")
        for subscription in decisions.subscriptions.values():
            display.print_json([subscription]) if json else display.print_subscription(subscription)


@app.command()
def remove(
    name: Name,
    broker: options.Broker = None,
    namespace: options.Namespace = None,
    config: options.Config = None,
) -> None:
    """Stop watching. Its alerts resolve."""
    from stream.decisions.messages import Unsubscribe
    from stream.kafka.broker import open_broker
    from stream.kafka.control_topic import open_decisions
    from stream.settings import load_settings
    from ttt.cli import display

    settings = load_settings(config, broker=broker, namespace=namespace)
    with open_broker(settings) as kafka, open_decisions(kafka, settings) as decisions:
        if name not in decisions.subscriptions:
            raise TttError(f"There is no subscription {name!r}. See ttt subscribe list.")
        decisions.record(Unsubscribe(name=name))
    display.out.print(f"Removed {name}.")

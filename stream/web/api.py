"""The HTTP API. Thread ids hold slashes, so they travel in the query or the body."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

from stream.decisions.messages import (
    Acknowledgement,
    Mute,
    Separation,
    Subscription,
    Unsubscribe,
    Verdict,
)
from stream.decisions.subscriptions import check_sinks
from stream.settings import Settings
from stream.web import exports
from stream.web.queries import Queries
from stream.web.views import ClaimList, ClaimView, ThreadList, ThreadView
from ttt_core.errors import TttError

JSON_LINES = "application/x-ndjson"
Limit = Annotated[int, Query(ge=1, le=1000)]
Offset = Annotated[int, Query(ge=0, le=10**9)]


class Subscriptions(BaseModel):
    """The subscriptions in force, and the sinks that they may name."""

    subscriptions: list[Subscription]
    built_in: bool  # True if nobody has subscribed yet, so that the one listed is ttt's own.
    sinks: list[str]  # Only their names. Addresses and secrets never pass through this API.


def api(queries: Queries, settings: Settings) -> APIRouter:
    router, decisions = APIRouter(prefix="/api"), queries.decisions

    @router.get("/threads")
    def threads(
        subscription: str | None = None,
        offset: Offset = 0,
        limit: Limit = 50,
    ) -> ThreadList:
        """Watched threads, the riskiest first."""
        return queries.threads(subscription, offset, limit)

    @router.get("/thread")
    def thread(id: str, start: Offset = 0) -> ThreadView:
        """One thread: its scores, its alerts, and 500 of its posts from the number `start`."""
        if found := queries.thread(id, start):
            return found
        raise _no_thread()

    @router.get("/claims")
    def claims(subscription: str | None = None, offset: Offset = 0, limit: Limit = 50) -> ClaimList:
        """Claims, by their risk times their threads."""
        return queries.claims(subscription, offset, limit)

    @router.get("/claim")
    def claim(id: str) -> ClaimView:
        if found := queries.claim(id):
            return found
        raise HTTPException(404, "No such claim is stored. Its threads may have expired.")

    @router.put("/separation")
    def separate(separation: Separation) -> Separation:
        """Take a thread out of its claim, or let it be grouped again."""
        if separation.separate and not queries.has_thread(separation.thread_id):
            raise _no_thread()
        decisions.record(separation)
        return separation

    @router.put("/verdict")
    def verdict(verdict: Verdict) -> Verdict:
        """Give a verdict on a thread. A null label withdraws it."""
        if verdict.label and not queries.has_thread(verdict.thread_id):
            raise _no_thread()
        decisions.record(verdict := verdict.model_copy(update={"at": datetime.now(UTC)}))
        return verdict

    @router.put("/mute")
    def mute(mute: Mute) -> Mute:
        """Stop delivering a thread's alerts, or begin again."""
        if mute.muted and not queries.has_thread(mute.thread_id):
            raise _no_thread()
        decisions.record(mute)
        return mute

    @router.put("/acknowledgement")
    def acknowledge(acknowledgement: Acknowledgement) -> Acknowledgement:
        """Show colleagues that an alert is in hand."""
        decisions.record(acknowledgement)
        return acknowledgement

    @router.get("/subscriptions")
    def subscriptions() -> Subscriptions:
        return Subscriptions(
            subscriptions=list(decisions.watchlist.subscriptions.values()),
            built_in=not decisions.subscriptions,
            sinks=list(settings.sinks),
        )

    @router.post("/subscriptions", status_code=201)
    def subscribe(subscription: Subscription, replace: bool = False) -> Subscription:
        if subscription.name in decisions.subscriptions and not replace:
            raise HTTPException(409, f"There is already a subscription {subscription.name!r}.")
        try:
            check_sinks(subscription, settings)
        except TttError as error:
            raise HTTPException(422, str(error)) from None
        decisions.record(subscription)
        return subscription

    @router.delete("/subscriptions/{name}", status_code=204)
    def unsubscribe(name: str) -> None:
        if name not in decisions.subscriptions:
            raise HTTPException(404, f"There is no subscription {name!r}.")
        decisions.record(Unsubscribe(name=name))

    @router.get("/export/threads.csv")
    def threads_as_csv(subscription: str | None = None) -> StreamingResponse:
        return _file("threads.csv", "text/csv", exports.threads_as_csv(queries, subscription))

    @router.get("/export/threads.jsonl")
    def threads_as_json_lines(subscription: str | None = None) -> StreamingResponse:
        return _file("threads.jsonl", JSON_LINES, exports.threads_as_jsonl(queries, subscription))

    @router.get("/export/labels.jsonl")
    def labels() -> StreamingResponse:
        """The posts of each thread with a verdict, for ttt train and ttt evaluate."""
        return _file("labels.jsonl", JSON_LINES, exports.labelled_posts(queries))

    return router


def _file(name: str, media_type: str, content: Iterator[str]) -> StreamingResponse:
    headers = {"content-disposition": f'attachment; filename="{name}"'}
    return StreamingResponse(content, media_type=media_type, headers=headers)


def _no_thread() -> HTTPException:
    return HTTPException(404, "No such thread is stored. It may have been deleted, or expired.")

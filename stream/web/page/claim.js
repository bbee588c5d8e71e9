// The open claim: how it spread, and every one of its threads, so that a wrong merge hides none.

import { spreadChart } from "./chart.js";
import { byId, count, make, percent, postText, redraw, when } from "./dom.js";
import { threadRow } from "./list.js";

export function showClaim(claim, linkTo) {
  const times = claim?.threads.map((thread) => thread.began_at);
  const width = byId("spread").clientWidth;
  redraw(byId("claim-summary"), claim, () => claim && [
    make("div", { class: "facts" }, make("span", { class: "score" }, percent(claim.risk)), make("span", { class: "quiet" }, "likely to be unverified")),
    postText(claim.first.text),
    make("div", { class: "quiet" }, `${count(claim.size, "thread")} since ${when(claim.first.began_at)} · ${count(claim.verdicts, "verdict")}`),
  ]);
  redraw(byId("spread"), [times, width], () => claim && spreadChart(times, width));
  redraw(byId("claim-threads"), [claim, linkTo("")], () => claim?.threads.map((thread) =>
    make("li", {}, make("a", { class: "row", href: linkTo(thread.thread_id) }, threadRow(thread)))));
}

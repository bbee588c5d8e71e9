// Threads or claims by risk. A row is kept while it is listed, so focus follows it as it moves.

import { badges, byId, count, make, percent, postText, redraw, score, when } from "./dom.js";

const row = (figure, text, ...facts) => [figure, make("div", {}, postText(text), make("div", { class: "facts quiet" }, ...facts))];

export const threadRow = (thread) =>
  row(score(thread), thread.text, `${count(thread.posts, "post")} · ${when(thread.began_at)}`, badges(thread));

const claimRow = (claim) =>
  row(make("span", { class: "score" }, percent(claim.risk)), claim.first.text, `${count(claim.size, "thread")} · since ${when(claim.first.began_at)}`);

export function showList({ threads, claims, total }, offset, openId, linkTo) {
  const list = byId("threads");
  const focused = document.activeElement;
  const old = new Map([...list.children].map((item) => [item.dataset.id, item]));
  const items = (threads ?? claims).map((entry) => {
    const id = entry.thread_id ?? entry.claim_id;
    const item = old.get(id) ?? make("li", { "data-id": id }, make("a", { class: "row" }));
    item.firstChild.href = linkTo(id);
    item.firstChild.setAttribute("aria-current", id === openId);
    redraw(item.firstChild, entry, () => (threads ? threadRow : claimRow)(entry));
    return item;
  });
  if (items.length !== old.size || items.some((item, place) => item !== list.children[place])) {
    list.replaceChildren(...items);
    if (list.contains(focused)) focused.focus({ preventScroll: true });
  }

  byId("list-state").hidden = total > 0;
  byId("list-state").textContent = "No threads yet. They appear here as soon as a watched post arrives.";
  byId("pager").hidden = items.length === total;
  byId("range").textContent = `${offset + 1} to ${offset + items.length} of ${total.toLocaleString()}`;
  byId("previous").disabled = offset === 0;
  byId("next").disabled = offset + items.length >= total;
}

export function step(by) {
  const links = [...byId("threads").querySelectorAll("a")];
  const at = links.findIndex((link) => link.getAttribute("aria-current") === "true");
  const link = links[at + by] ?? links[at];
  link?.focus();
  link?.click();
}

// The threads by risk. A row is kept while its thread is listed, so focus follows it as it moves.

import { badges, byId, count, make, postText, redraw, score, when } from "./dom.js";

export function showList({ threads, total }, offset, openId, linkTo) {
  const list = byId("threads");
  const focused = document.activeElement;
  const old = new Map([...list.children].map((item) => [item.dataset.id, item]));
  const items = threads.map((thread) => {
    const item = old.get(thread.thread_id) ?? make("li", { "data-id": thread.thread_id }, make("a", { class: "row" }));
    const link = item.firstChild;
    link.href = linkTo(thread.thread_id);
    link.setAttribute("aria-current", thread.thread_id === openId);
    redraw(link, thread, () => [
      score(thread),
      make("div", {}, postText(thread.text),
        make("div", { class: "facts quiet" }, `${count(thread.posts, "post")} · ${when(thread.began_at)}`, badges(thread))),
    ]);
    return item;
  });
  if (items.length !== old.size || items.some((item, place) => item !== list.children[place])) {
    list.replaceChildren(...items);
    if (list.contains(focused)) focused.focus({ preventScroll: true });
  }

  byId("list-state").hidden = total > 0;
  byId("list-state").textContent = "No threads yet. They appear here as soon as a watched post arrives.";
  byId("pager").hidden = threads.length === total;
  byId("range").textContent = `${offset + 1} to ${offset + threads.length} of ${total.toLocaleString()}`;
  byId("previous").disabled = offset === 0;
  byId("next").disabled = offset + threads.length >= total;
}

export function step(by) {
  const links = [...byId("threads").querySelectorAll("a")];
  const at = links.findIndex((link) => link.getAttribute("aria-current") === "true");
  const link = links[at + by] ?? links[at];
  link?.focus();
  link?.click();
}

// Builds the page from nodes. Nothing is ever parsed as HTML, so a post stays text.

export const byId = (id) => document.getElementById(id);

export function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat().filter(Boolean));
  return node;
}

export const make = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

const drawnFrom = new WeakMap();

// Redraws only when the data change, so that polling keeps a reader's focus and selection.
export function redraw(node, data, build) {
  const signature = JSON.stringify(data);
  if (drawnFrom.get(node) === signature) return;
  drawnFrom.set(node, signature);
  node.replaceChildren(...[build()].flat().filter(Boolean));
}

export const percent = (share) => `${Math.round(share * 100)}%`;
export const count = (number, noun) => `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;
export const when = (time) =>
  new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

export const postText = (text) => make("p", { class: "text", dir: "auto" }, text || "(no text)");
export const firing = (thread) => thread.alerts.filter((alert) => alert.state === "firing");
export const score = (thread) =>
  make("span", { class: `score ${firing(thread).length ? "hot" : ""}` }, percent(thread.risk));

export function badges(thread) {
  const badge = (text, kind = "") => make("span", { class: `badge ${kind}` }, text);
  const alerts = firing(thread);
  const fresh = alerts.filter((alert) => !alert.acknowledged);
  const loud = fresh.some((alert) => !alert.shadow);
  return [
    fresh.length > 0 && badge(loud ? "alert" : "shadow alert", loud && !thread.muted ? "hot" : ""),
    alerts.length > 0 && !fresh.length && badge("acknowledged"),
    thread.muted && badge("muted"),
    thread.verdict && badge(thread.verdict === "rumour" ? "ruled a rumour" : "ruled not a rumour"),
    Math.abs(thread.by_verdicts) >= 0.01 && badge(`${thread.by_verdicts > 0 ? "raised" : "lowered"} by a verdict`),
    !thread.language_known && badge(`untrained language: ${thread.language.slice(0, 12)}`),
  ];
}

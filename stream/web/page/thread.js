// The open thread: its source, its buttons, its chart and its reply tree.

import { riskChart } from "./chart.js";
import { badges, byId, count, firing, make, percent, postText, redraw, score, when } from "./dom.js";

const MAX_INDENT = 8;
const REASONS = { fell: "the score fell", unsubscribed: "the subscription changed" };

export function showThread(thread, claimLink) {
  const { tree, weightiest, history, ...row } = thread;
  redraw(byId("summary"), [row, claimLink], () => [
    make("div", { class: "facts" }, score(thread), make("span", { class: "quiet" }, "likely to be unverified"), badges(thread)),
    postText(thread.text),
    make("div", { class: "facts quiet" },
      [count(thread.posts, "post"), when(thread.began_at), thread.subscriptions.join(", "), thread.model].join(" · "),
      thread.link && make("a", { href: thread.link, target: "_blank", rel: "noopener noreferrer" }, "Open the post")),
    make("div", { class: "facts quiet" }, `On its own the thread scores ${percent(thread.probability)}.`,
      thread.claim_threads > 1 && make("a", { href: claimLink }, `${count(thread.claim_threads, "thread")} make this claim`)),
  ]);

  const alerts = firing(thread);
  byId("acknowledge").disabled = !alerts.length;
  press("acknowledge", alerts.length > 0 && alerts.every((alert) => alert.acknowledged));
  byId("separate").hidden = thread.claim_threads < 2 && !thread.separate;
  press("separate", thread.separate);
  press("mute", thread.muted);
  for (const label of ["rumour", "non-rumour"]) press(label, thread.verdict === label);

  const width = byId("chart").clientWidth;
  redraw(byId("chart"), [history, thread.alerts, width], () => riskChart(thread, width));
  redraw(byId("alerts"), thread.alerts, () => thread.alerts.map(alertLine));
  redraw(byId("weightiest"), weightiest, () => weightiest.length > 0 && [
    make("h2", {}, "Replies that moved the score most"),
    make("ol", { class: "posts" }, weightiest.map(reply)),
  ]);
  redraw(byId("tree"), tree, () => replies(tree));
  byId("more-posts").hidden = thread.next_start === null;
}

export function clearThread() {
  for (const id of ["summary", "weightiest", "tree"]) redraw(byId(id), null, () => []);
}

const press = (id, pressed) => byId(id).setAttribute("aria-pressed", pressed);

function alertLine({ subscription, fired, resolved, reason }) {
  const end = resolved ? `; resolved ${when(resolved.at)}: ${REASONS[reason] ?? reason}` : "";
  return make("li", { class: "quiet" },
    `Alert for ${subscription} at ${percent(fired.risk)}, after ${count(fired.posts, "post")}, ${when(fired.at)}${end}`);
}

function reply(post) {
  const points = Math.round(post.shift * 1000) / 10; // before its sign is chosen, or -0.0 would show
  const shift = post.attention ? `${points >= 0 ? "+" : ""}${points.toFixed(1)} points` : "not scored yet";
  return make("li", {}, postText(post.text), make("span", { class: "quiet" }, `${when(post.created_at)} · ${shift}`));
}

// Without recursion: a chain of replies can be thousands deep.
function replies(tree) {
  const posts = tree.filter((post) => post.number > 0);
  if (!posts.length) return make("li", { class: "quiet" }, "No replies yet.");
  const present = new Set(posts.map((post) => post.number));
  const children = Map.groupBy(posts, (post) => (present.has(post.parent) ? post.parent : 0));
  const most = posts.reduce((top, post) => Math.max(top, post.attention), 1e-9);
  const under = (number, depth) => (children.get(number) ?? []).map((post) => [post, depth]).reverse();
  const items = [];
  for (const stack = under(0, 0); stack.length; ) {
    const [post, depth] = stack.pop();
    const item = reply(post);
    item.style.setProperty("--depth", Math.min(depth, MAX_INDENT));
    item.style.setProperty("--shade", post.attention / most);
    items.push(item);
    stack.push(...under(post.number, depth + 1));
  }
  return items;
}

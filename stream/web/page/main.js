// Polls the API once a second, and turns clicks and keys into decisions.

import { Refusal, download, get, send } from "./api.js";
import { showClaim } from "./claim.js";
import { byId, firing } from "./dom.js";
import { showList, step } from "./list.js";
import { showSubscriptions } from "./subscriptions.js";
import { clearThread, showThread } from "./thread.js";

const PAGE = 50;
const HINT = "Choose from the list. Keys: j and k move, c lists claims, a acknowledges, m mutes, r and n record a verdict.";

let thread = null;
let treePages = 1;
let turn = 0; // an answer to an earlier question must not overwrite a later one
let unsaved = "";

// What is open lives in the address, so that it can be shared and the back button works.
const place = () => ({ subscription: "", by: "", claim: "", thread: "", offset: 0, ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))) });
const linkTo = (changes) => `#${new URLSearchParams(Object.entries({ ...place(), ...changes }).filter(([, value]) => value))}`;
const go = (changes) => (location.hash = linkTo(changes));

async function fetchThread(id) {
  const found = await get("thread", { id });
  for (let page = 1; page < treePages && found.next_start; page++) {
    const more = await get("thread", { id, start: found.next_start });
    Object.assign(found, { tree: found.tree.concat(more.tree), next_start: more.next_start });
  }
  return found;
}

async function fetchDetail({ thread: id, claim }) {
  try {
    return id ? await fetchThread(id) : claim && (await get("claim", { id: claim }));
  } catch (error) {
    if (error.status !== 404) throw error;
  }
}

function showDetail(found, otherwise) {
  const claim = found?.threads ? found : null;
  thread = found?.tree ? found : null;
  byId("thread").hidden = !thread;
  byId("claim").hidden = !claim;
  byId("detail-state").hidden = Boolean(found);
  byId("detail-state").textContent = otherwise;
  thread ? showThread(thread, linkTo({ claim: thread.claim_id, thread: "" })) : clearThread();
  showClaim(claim, (id) => linkTo({ thread: id }));
}

function showTrouble(text) {
  byId("trouble").hidden = !text;
  if (byId("trouble").textContent !== text) byId("trouble").textContent = text;
}

function showConnection(state) {
  if (byId("connection").textContent !== state) byId("connection").textContent = state;
  byId("connection").className = state.toLowerCase();
  document.body.classList.toggle("stale", state !== "Live");
}

async function refresh() {
  const mine = ++turn;
  const { subscription, by, claim, thread: id } = place();
  const offset = Math.max(parseInt(place().offset) || 0, 0);
  try {
    const [list, rules, found] = await Promise.all([
      get(by ? "claims" : "threads", { subscription, offset, limit: PAGE }), get("subscriptions"), fetchDetail(place()),
    ]);
    if (mine !== turn) return;
    if (offset && offset >= list.total) return go({ offset: 0 });
    if (subscription && !rules.subscriptions.some(({ name }) => name === subscription)) return go({ subscription: "" });
    showList(list, offset, by ? claim : id, (other) => linkTo(by ? { claim: other, thread: "" } : { thread: other, claim: "" }));
    showSubscriptions(rules, subscription);
    showDetail(found, id || claim ? `This ${id ? "thread" : "claim"} is gone: it was deleted, or it expired.` : HINT);
    showConnection("Live");
    showTrouble(unsaved);
  } catch (error) {
    if (mine !== turn) return;
    showConnection(error.status === 401 ? "Locked" : "Disconnected");
    if (error.status === 401) return askForToken();
    showTrouble(`${error instanceof Refusal ? error.message : "Cannot reach ttt."} What you see may be out of date. Trying again…`);
  }
}

function askForToken() {
  byId("login-error").textContent = sessionStorage.token ? "That is not the token." : "";
  if (!byId("login").open) byId("login").showModal();
}

async function attempt(action) {
  try {
    await action();
    unsaved = "";
  } catch (error) {
    unsaved = `That did not work: ${error.message}`;
  }
  await refresh();
}

const back = () => linkTo(place().thread ? { thread: "" } : { claim: "" });

function open() {
  const { by, claim, thread: id } = place();
  document.body.classList.toggle("open", Boolean(id || claim));
  byId("back").href = back();
  byId("by-claim").setAttribute("aria-pressed", Boolean(by));
  if (id !== thread?.thread_id) {
    treePages = 1;
    showDetail(null, id || claim ? "Loading…" : HINT);
    if (!byId("list").offsetParent) byId("detail").focus();
  }
  return refresh();
}

const isPressed = (id) => byId(id).getAttribute("aria-pressed") === "true";
const giveVerdict = (label) => () =>
  attempt(() => send("PUT", "verdict", { thread_id: thread.thread_id, label: isPressed(label) ? null : label }));

const clicks = {
  acknowledge: () => attempt(() => Promise.all(firing(thread).map(({ alert_id }) =>
    send("PUT", "acknowledgement", { alert_id, acknowledged: !isPressed("acknowledge") })))),
  mute: () => attempt(() => send("PUT", "mute", { thread_id: thread.thread_id, muted: !thread.muted })),
  separate: () => attempt(() => send("PUT", "separation", { thread_id: thread.thread_id, separate: !thread.separate })),
  "by-claim": () => go({ by: place().by ? "" : "claim", offset: 0, claim: "", thread: "" }),
  rumour: giveVerdict("rumour"),
  "non-rumour": giveVerdict("non-rumour"),
  "more-posts": () => attempt(() => treePages++),
  previous: () => go({ offset: Math.max(place().offset - PAGE, 0) }),
  next: () => go({ offset: Number(place().offset) + PAGE }),
  "open-subscriptions": () => byId("subscriptions").showModal(),
  "open-exports": () => byId("exports").showModal(),
};
for (const [id, action] of Object.entries(clicks)) byId(id).onclick = action;
for (const button of document.querySelectorAll(".close")) button.onclick = () => button.closest("dialog").close();
for (const button of document.querySelectorAll("[data-file]")) {
  button.onclick = () => attempt(() => download(button.dataset.file, { subscription: place().subscription }));
}
byId("filter").onchange = ({ target }) => go({ subscription: target.value, offset: 0 });
byId("login-form").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.token = event.target.token.value.trim();
  byId("login").close();
  refresh();
};

addEventListener("keydown", ({ key, target, ctrlKey, metaKey, altKey, repeat }) => {
  if (ctrlKey || metaKey || altKey || target.closest("dialog, select")) return;
  if (key === "j" || key === "k") step(key === "j" ? 1 : -1);
  else if (key === "Escape") location.hash = back();
  else if ((thread || key === "c") && !repeat && /^[a-z]$/.test(key)) document.querySelector(`[aria-keyshortcuts="${key}"]`)?.click();
});
addEventListener("hashchange", open);

await open();
for (;;) {
  await new Promise((resolve) => setTimeout(resolve, 1000));
  if (!document.hidden && !byId("login").open) await refresh();
}

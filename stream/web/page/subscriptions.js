// The dialog that lists, adds, edits and removes subscriptions.

import { send } from "./api.js";
import { byId, make, redraw } from "./dom.js";

const form = byId("subscribe");
const inputs = [...form.querySelectorAll("input")];
const sinkBoxes = () => [...byId("sinks").querySelectorAll("input")];
let editing = null;

export function showSubscriptions({ subscriptions, built_in, sinks }, chosen) {
  redraw(byId("filter"), subscriptions.map((subscription) => subscription.name), () => [
    make("option", { value: "" }, "All watched threads"),
    ...subscriptions.map((subscription) => make("option", { value: subscription.name }, subscription.name)),
  ]);
  if (document.activeElement !== byId("filter")) byId("filter").value = chosen;
  redraw(byId("subscription-list"), [subscriptions, built_in], () =>
    subscriptions.map((subscription) => listItem(subscription, built_in)));
  redraw(byId("sinks"), sinks, () => sinks.map((name) =>
    make("label", { class: "check" }, make("input", { type: "checkbox", value: name, checked: "" }), `Deliver to ${name}`)));
}

function listItem(subscription, builtIn) {
  const terms = [
    subscription.everything && "every thread",
    ...subscription.words,
    ...subscription.phrases.map((phrase) => `“${phrase}”`),
    ...subscription.hashtags,
    ...subscription.authors,
    ...subscription.exclude.map((term) => `not ${term}`),
    subscription.shadow && "in shadow",
    builtIn && "until you add a subscription",
  ];
  const button = (text, onclick) =>
    !builtIn && Object.assign(make("button", { "aria-label": `${text} ${subscription.name}` }, text), { onclick });
  return make("li", {},
    make("div", {}, make("b", {}, subscription.name), " ", make("span", { class: "quiet" }, terms.filter(Boolean).join(", "))),
    button("Edit", () => edit(subscription)),
    button("Remove", () => confirm(`Stop watching ${subscription.name}?`) &&
      attempt(() => send("DELETE", `subscriptions/${encodeURIComponent(subscription.name)}`))));
}

function edit(subscription) {
  editing = subscription.name;
  for (const input of inputs) {
    const value = subscription[input.name] ?? "";
    if (input.type === "checkbox") input.checked = value;
    else input.value = "list" in input.dataset ? value.map((term) => term.replaceAll(",", " ")).join(", ") : value;
  }
  for (const box of sinkBoxes()) box.checked = !subscription.sinks || subscription.sinks.includes(box.value);
  inputs[1].focus();
}

function read(input) {
  if (input.type === "checkbox") return input.checked;
  if (input.type === "number") return input.value === "" ? undefined : input.valueAsNumber;
  if ("list" in input.dataset) return input.value.split(",").map((term) => term.trim()).filter(Boolean);
  return input.value.trim();
}

async function attempt(action) {
  byId("subscribe-error").textContent = "";
  try {
    await action();
  } catch (error) {
    byId("subscribe-error").textContent = error.message;
  }
}

form.onsubmit = (event) => {
  event.preventDefault();
  const subscription = Object.fromEntries(inputs.map((input) => [input.name, read(input)]));
  const chosen = sinkBoxes().filter((box) => box.checked);
  if (chosen.length < sinkBoxes().length) subscription.sinks = chosen.map((box) => box.value);
  attempt(async () => {
    await send("POST", "subscriptions", subscription, { replace: subscription.name === editing });
    editing = null;
    form.reset();
  });
};

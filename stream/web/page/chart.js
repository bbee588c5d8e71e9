// A thread's risk over time, with its alerts; and a claim's threads over time.

import { count, fill, percent, when } from "./dom.js";

const HEIGHT = 170;
const MARGIN = { left: 42, right: 12, top: 10, bottom: 24 };

const shape = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function duration(seconds) {
  const [unit, size] = [["d", 86400], ["h", 3600], ["min", 60]].find(([, n]) => seconds >= 2 * n) ?? ["s", 1];
  return `${Math.round(seconds / size)} ${unit}`;
}

// Most of a story happens early, so time is on a square-root scale.
function frame(times, top, title, width) {
  const since = (time) => (new Date(time) - new Date(times[0])) / 1000;
  const span = Math.max(since(times.at(-1)), 60);
  const right = width - MARGIN.right;
  const across = (part) => MARGIN.left + Math.sqrt(Math.min(Math.max(part, 0), 1)) * (right - MARGIN.left);
  const x = (time) => across(since(time) / span);
  const y = (value) => MARGIN.top + (1 - value / top) * (HEIGHT - MARGIN.top - MARGIN.bottom);
  const steps = (kind, values) => shape("path", {
    class: kind,
    d: `M${across(0)} ${y(values[0])}${values.map((value, n) => `H${x(times[n])}V${y(value)}`).join("")}H${right}`,
  });
  const draw = (label, ...marks) => shape("svg", { viewBox: `0 0 ${width} ${HEIGHT}`, role: "img", "aria-label": `${label} in ${duration(span)}` },
    [0, top / 2, top].flatMap((value) => [
      shape("line", { class: "grid", x1: MARGIN.left, x2: right, y1: y(value), y2: y(value) }),
      shape("text", { x: MARGIN.left - 8, y: y(value) + 4, "text-anchor": "end" }, title(value)),
    ]),
    [[0, "start"], [1 / 9, "middle"], [4 / 9, "middle"], [1, "end"]].map(([part, anchor]) =>
      shape("text", { x: across(part), y: HEIGHT - 6, "text-anchor": anchor }, part ? `+${duration(span * part)}` : "start")),
    ...marks);
  return { x, y, right, steps, draw };
}

export function riskChart({ history, alerts }, width) {
  const { x, y, right, steps, draw } = frame(history.map((point) => point.at), 1, percent, width);
  const dot = (point, kind, r) =>
    shape("circle", { class: kind, r, cx: x(point.at), cy: y(point.risk) },
      shape("title", {}, `${percent(point.risk)} after ${count(point.posts, "post")}, ${when(point.at)}`));
  return draw(`From ${percent(history[0].risk)} to ${percent(history.at(-1).risk)}`,
    alerts.map(({ fired, resolved }) => shape("rect", {
      class: "firing", x: x(fired.at), width: (resolved ? x(resolved.at) : right) - x(fired.at), y: y(1), height: y(0) - y(1),
    })),
    steps("own", history.map((point) => point.probability)),
    steps("curve", history.map((point) => point.risk)),
    history.map((point) => dot(point, "point", 2.5)),
    alerts.flatMap(({ fired, resolved }) => [dot(fired, "fired", 6), resolved && dot(resolved, "resolved", 6)]));
}

export function spreadChart(times, width) {
  const { steps, draw } = frame(times, 2 * Math.ceil(times.length / 2), String, width);
  return draw(count(times.length, "thread"), steps("curve", times.map((_, n) => n + 1)));
}

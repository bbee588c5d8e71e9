// A thread's probability over time, with the stretches in which an alert fired.

import { count, fill, percent, when } from "./dom.js";

const HEIGHT = 170;
const MARGIN = { left: 42, right: 12, top: 10, bottom: 24 };

const shape = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function duration(seconds) {
  const [unit, size] = [["d", 86400], ["h", 3600], ["min", 60]].find(([, n]) => seconds >= 2 * n) ?? ["s", 1];
  return `${Math.round(seconds / size)} ${unit}`;
}

export function chart({ history, alerts }, width) {
  const since = (point) => (new Date(point.at) - new Date(history[0].at)) / 1000;
  const span = Math.max(since(history.at(-1)), 60);
  const right = width - MARGIN.right;
  // Most replies come early, so time is on a square-root scale.
  const x = (seconds) => MARGIN.left + Math.sqrt(Math.min(seconds / span, 1)) * (right - MARGIN.left);
  const y = (share) => MARGIN.top + (1 - share) * (HEIGHT - MARGIN.top - MARGIN.bottom);
  const dot = (point, kind, r) =>
    shape("circle", { class: kind, r, cx: x(since(point)), cy: y(point.probability) },
      shape("title", {}, `${percent(point.probability)} after ${count(point.posts, "post")}, ${when(point.at)}`));
  const steps = history.map((point) => `H${x(since(point))}V${y(point.probability)}`).join("");
  const label = `From ${percent(history[0].probability)} to ${percent(history.at(-1).probability)} in ${duration(span)}`;

  return shape("svg", { viewBox: `0 0 ${width} ${HEIGHT}`, role: "img", "aria-label": label },
    alerts.map(({ fired, resolved }) => {
      const [from, to] = [x(since(fired)), resolved ? x(since(resolved)) : right];
      return shape("rect", { class: "firing", x: from, width: to - from, y: y(1), height: y(0) - y(1) });
    }),
    [0, 0.5, 1].flatMap((share) => [
      shape("line", { class: "grid", x1: MARGIN.left, x2: right, y1: y(share), y2: y(share) }),
      shape("text", { x: MARGIN.left - 8, y: y(share) + 4, "text-anchor": "end" }, percent(share)),
    ]),
    [[0, "start"], [1 / 9, "middle"], [4 / 9, "middle"], [1, "end"]].map(([part, anchor]) =>
      shape("text", { x: x(span * part), y: HEIGHT - 6, "text-anchor": anchor },
        part ? `+${duration(span * part)}` : "first score")),
    shape("path", { class: "curve", d: `M${x(0)} ${y(history[0].probability)}${steps}H${right}` }),
    history.map((point) => dot(point, "point", 2.5)),
    alerts.flatMap(({ fired, resolved }) => [dot(fired, "fired", 6), resolved && dot(resolved, "resolved", 6)]));
}

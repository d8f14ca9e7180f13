// The chart of what expires when.

/**
 * @import { Answer } from "curfew-answers"
 * @typedef {Answer<"/v1/admin/forecast"> & {pattern: string}} Forecast
 * @typedef {Forecast["buckets"]} Buckets
 */

import { read } from "./api.js";
import { field, figures, find, make, note } from "./dom.js";
import { Feed } from "./feed.js";
import { MINUTE, count, instant, plural, size, words } from "./format.js";

const AXIS_LABELS = 8;

const form = find("#forecast-form");
/** What the form held when it was last changed. A timed read must not pick up a pattern that is half typed. */
let question = readForm();
/**
 * The bar whose time and count are spelled out. Until the reader picks one, it is the tallest.
 * @type {number | undefined}
 */
let chosen;

function readForm() {
  return {
    ...Object.fromEntries(new URLSearchParams(field(form, "span").value)),
    pattern: field(form, "pattern").value.trim() || "*",
  };
}

/**
 * The text under a bar. Labels are laid out from the first midnight.
 * @param {Buckets} buckets
 * @param {number} i
 */
function axisLabel(buckets, i) {
  const date = (/** @type {number} */ n) => buckets[n].start.slice(0, 10);
  const startsDay = (/** @type {number} */ n) => n > 0 && date(n) !== date(n - 1);
  const apart = Math.max(1, Math.round(buckets.length / AXIS_LABELS));
  const tick =
    (i -
      Math.max(
        0,
        buckets.findIndex((_, n) => startsDay(n)),
      )) /
    apart;
  if (!Number.isInteger(tick) || i + apart * 0.6 >= buckets.length) return null;
  const day = () => new Date(date(i)).toLocaleDateString("en", { month: "short", day: "numeric", timeZone: "UTC" });
  return make(tick % 2 ? "span.minor" : "span", startsDay(i) ? day() : buckets[i].start.slice(11, 16));
}

/** @param {Buckets} buckets */
function chart(buckets) {
  const peak = Math.max(0, ...buckets.map((bucket) => bucket.keys));
  const current = Math.min(chosen ?? buckets.findIndex((bucket) => bucket.keys === peak), buckets.length - 1);
  const columns = buckets.map(({ keys }, i) => {
    const fill = make("div");
    fill.style.height = keys ? `max(2px, ${(keys / peak) * 100}%)` : "0";
    return make(i === current && peak ? "div.bucket.chosen" : "div.bucket", fill, axisLabel(buckets, i));
  });
  if (!peak) return [make("div.chart", ...columns, make("p", "Nothing expires in this span."))];

  const { start, keys, bytes } = buckets[current];
  const reading = words(`From ${instant(start)}`, plural(keys, "key"), size(bytes));
  const slider = Object.assign(make("div.chart", ...columns, make("span.muted", plural(peak, "key"))), {
    role: "slider",
    tabIndex: 0,
    ariaLabel: "Bar of the chart",
    ariaValueMax: String(buckets.length - 1),
    ariaValueNow: String(current),
    ariaValueText: reading,
  });
  return [
    slider,
    make("p", make("strong.reading", reading), make("span.muted", " · Tap a bar, or use the arrow keys")),
  ];
}

/** @param {Forecast} forecast */
function view({ buckets, later, never, overdue, exact, pattern }) {
  const inSpan = buckets.reduce((sum, bucket) => sum + bucket.keys, 0);
  if (pattern !== "*" && inSpan + later.keys + never.keys + overdue.keys === 0) {
    const hint = pattern.endsWith("*")
      ? []
      : [" A pattern must match the whole key, so try ", make("code", `${pattern}*`), "."];
    return [note(`No entry ${exact ? "" : "in the sample "}matches `, make("code", pattern), ".", ...hint)];
  }
  const about = (/** @type {number} */ keys) => `${exact || !keys ? "" : "~"}${count(keys)}`;
  return [
    figures({
      "In this span": about(inSpan),
      Later: about(later.keys),
      Never: about(never.keys),
      "Ended, not yet freed": about(overdue.keys),
    }),
    ...chart(buckets),
    !exact && note("Estimated from a sample."),
  ];
}

const feed = new Feed({
  async load(signal) {
    const { pattern } = question;
    return { ...(await read("/v1/admin/forecast", signal, question)), pattern };
  },
  // Each forecast reads up to 100,000 keys.
  every: () => 5 * MINUTE,
  views: { forecast: view },
});

form.onchange = () => {
  question = readForm();
  chosen = undefined;
  feed.ask();
};

/** @param {Event} event @param {(now: number, last: number, box: DOMRect) => number | undefined} pick */
function choose(event, pick) {
  const slider = /** @type {Element} */ (event.target).closest("[role=slider]");
  if (!slider) return;
  const last = Number(slider.ariaValueMax);
  const picked = pick(Number(slider.ariaValueNow), last, slider.getBoundingClientRect());
  if (picked === undefined) return;
  // An arrow key would also scroll the page.
  if (event instanceof KeyboardEvent) event.preventDefault();
  chosen = Math.max(0, Math.min(picked, last));
  feed.draw();
}

const panel = find("#forecast");
for (const type of /** @type {const} */ (["pointerdown", "pointermove"])) {
  panel.addEventListener(type, (event) => {
    choose(event, (_, last, box) => Math.floor(((event.clientX - box.left) / box.width) * (last + 1)));
  });
}
panel.addEventListener("keydown", (event) => {
  choose(event, (now, last) => ({ ArrowLeft: now - 1, ArrowRight: now + 1, Home: 0, End: last })[event.key]);
});

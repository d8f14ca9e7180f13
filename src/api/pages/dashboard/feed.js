// The one way that panels load. A feed repeats one read, draws its panels from the last answer, and shows its age.

/** @import { Child } from "./dom.js" */

import { Silence, call, messageOf } from "./api.js";
import { button, failure, find, note, update } from "./dom.js";
import { SECOND, duration } from "./format.js";

/**
 * @template T
 * @typedef {object} Source
 * @property {(signal: AbortSignal) => Promise<T>} load
 * @property {(answer: T) => number} every How long an answer serves before it is read again.
 * @property {Record<string, (answer: T, state: {age: number, old: boolean}) => Child[]>} views By the panel's id.
 * @property {(before: T, after: T) => void} [compare] For a feed whose news outdates others.
 * @property {() => boolean} [idle] True while the reader has asked nothing of this feed.
 */

/** The least time between two reads after a failure or news, so that neither can keep a costly read running. */
const RETRY_AFTER = 3 * SECOND;
/** How late an answer may be before its panels are marked as old. */
const GRACE = 10 * SECOND;
const PULSE_EVERY = 2 * SECOND;
const PULSE_TIME_LIMIT = 4 * SECOND;

/** @type {Pick<Feed<unknown>, "load" | "ask" | "loadIfDue" | "outdate" | "draw">[]} */
const feeds = [];

/** Set while the service cannot serve. @type {{since: number, error: unknown} | undefined} */
let outage;

/** @template T */
export class Feed {
  #source;
  /** The last answer, and when it was asked for. @type {{value: T, at: number} | undefined} */
  #answer;
  /** Why the last read failed. */
  #failure = "";
  /** @type {AbortController | undefined} */
  #reading;
  #endedAt = 0;
  #outdated = true;
  /** The answer is to an earlier question. */
  #superseded = false;

  /** @param {Source<T>} source */
  constructor(source) {
    this.#source = source;
    feeds.push(this);
  }

  /** Reads now, in place of any read that is under way. */
  async load() {
    this.#reading?.abort();
    this.#reading = undefined;
    if (this.#source.idle?.()) return this.draw();
    const { signal } = (this.#reading = new AbortController());
    const at = Date.now();
    this.#outdated = false;
    try {
      const value = await this.#source.load(signal);
      if (signal.aborted) return;
      if (this.#answer) this.#source.compare?.(this.#answer.value, value);
      this.#answer = { value, at };
      this.#failure = "";
    } catch (error) {
      if (signal.aborted) return;
      if (this.#superseded) this.#answer = undefined;
      this.#failure = messageOf(error);
    }
    this.#reading = undefined;
    this.#superseded = false;
    this.#endedAt = Date.now();
    this.draw();
  }

  /** For when the reader has changed the question. */
  ask() {
    this.#superseded = true;
    this.#failure = "";
    const loading = this.load();
    this.draw();
    return loading;
  }

  /** Has it read again soon, because something has changed. */
  outdate() {
    this.#outdated = true;
  }

  loadIfDue() {
    const settled = !this.#outdated && !this.#failure && this.#answer;
    const wait = settled ? this.#source.every(settled.value) : RETRY_AFTER;
    // The browser's clock may have been set back.
    if (!this.#reading && Math.abs(Date.now() - this.#endedAt) >= wait) this.load();
  }

  draw() {
    const idle = this.#source.idle?.();
    const answer = idle ? undefined : this.#answer;
    const age = answer ? Math.max(0, Date.now() - answer.at) : 0;
    const old = answer !== undefined && this.#isOld(answer, age);
    const ago = age < 5 * SECOND ? "just now" : `${duration(age, 1)} ago`;
    for (const [id, view] of Object.entries(this.#source.views)) {
      const panel = find(`#${id}`);
      panel.classList.toggle("old", old);
      panel.ariaBusy = String(this.#superseded && !idle);
      const label = panel.querySelector(".age");
      if (label) update(label, [answer && (old ? `Old: read ${duration(age, 1)} ago` : `Read ${ago}`)]);
      // In an outage, the notice at the top speaks for every panel that has something to show.
      const why = !idle && !(outage && answer) && this.#failure;
      const waiting = !idle && !why && note(outage ? "Not read yet." : "Reading…");
      update(find(".data", panel), [failure(why || null), ...(answer ? view(answer.value, { age, old }) : [waiting])]);
    }
  }

  /** @param {{value: T, at: number}} answer @param {number} age */
  #isOld({ value, at }, age) {
    const overdue = age > this.#source.every(value) + GRACE;
    return overdue || this.#failure !== "" || (outage !== undefined && at <= outage.since);
  }
}

export const loadAll = () => feeds.forEach((feed) => feed.load());
export const askAll = () => feeds.forEach((feed) => feed.ask());
export const outdateAll = () => feeds.forEach((feed) => feed.outdate());

export function drawAll() {
  const notice = find("#notice");
  notice.hidden = !outage;
  const advice = "Panels marked as old will catch up by themselves.";
  update(notice, [
    outage && `The page is out of date: ${messageOf(outage.error).replace("; try again", "")}. ${advice}`,
  ]);
  feeds.forEach((feed) => feed.draw());
}

let nextPulse = 0;

/** Asks whether the service can serve. Unlike the panels' reads, this is cheap and must be answered at once. */
async function pulse() {
  nextPulse = Infinity;
  try {
    await call("/readyz", { timeLimit: PULSE_TIME_LIMIT });
    if (outage) loadAll();
    outage = undefined;
  } catch (error) {
    outage = { since: outage?.since ?? Date.now(), error };
  }
  nextPulse = performance.now() + PULSE_EVERY;
  drawAll();
}

/** Runs once a second while the panels are in view. */
export function tick() {
  if (performance.now() >= nextPulse) pulse();
  // A browser opens only six connections to a host. Reads that hang would leave none for the pulse.
  if (!(outage?.error instanceof Silence)) feeds.forEach((feed) => feed.loadIfDue());
  drawAll();
}

/** The labels of the actions that are under way. @type {Set<string>} */
const busy = new Set();
/** Why an action's last attempt failed, by its label. @type {Map<string, string>} */
const failures = new Map();

/**
 * A button that changes something, and the line to show if that failed. A second click meanwhile does nothing.
 * @param {string} text @param {string} label @param {() => Promise<unknown>} work
 */
export function action(text, label, work, tone = "") {
  async function attempt() {
    if (busy.has(label)) return;
    busy.add(label);
    failures.delete(label);
    drawAll();
    await work().catch((error) => {
      const doubt = error instanceof Silence ? ", so it may or may not have been done" : "";
      failures.set(label, `${label} failed: ${messageOf(error)}${doubt}.`);
    });
    busy.delete(label);
    drawAll();
  }
  const element = Object.assign(button(text, label, attempt, tone), { ariaDisabled: busy.has(label) ? "true" : null });
  return { button: element, failure: failure(failures.get(label)) };
}

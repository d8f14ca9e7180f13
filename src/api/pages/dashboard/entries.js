// Looks up entries by key or prefix, shows each with its value, and deletes one.

/**
 * @import { Schemas } from "curfew-answers"
 * @typedef {{text?: string, remark?: string}} Value
 * @typedef {Schemas["BatchResult"] & {key: string, shown?: Value}} Entry
 *
 * @typedef {object} Search
 * @property {string} typed
 * @property {string} prefix
 * @property {number} pages How many times the reader has asked for entries, or for more.
 * @property {Set<string>} opened Keys whose large values the reader has asked for.
 * @property {string} [doomed] The key whose deletion waits for the reader's confirmation.
 */

import { batch, call, messageOf, read } from "./api.js";
import { button, field, find, item, make, note, split } from "./dom.js";
import { Feed, action, outdateAll } from "./feed.js";
import { SECOND, duration, instant, plural, size, words } from "./format.js";

const PAGE = 10;
/** A rare prefix takes a walk over every key. After this long, the reader decides whether to go on. */
const SEARCH_FOR = 3 * SECOND;
/** A larger value is read only on request, and only this much of it is shown. */
const SHOWN_BYTES = 64 * 1024;
const SHOWN_AS_HEX = 64;
/** Good prefixes, which the service refuses as keys. */
const NEVER_KEYS = ["", ".", ".."];

/** @type {Search | undefined} */
let search;

/**
 * The start of a body. A compressed value may be far larger than its stored size.
 * @param {Response} response
 */
async function firstBytes(response) {
  const reader = /** @type {ReadableStream<Uint8Array<ArrayBuffer>>} */ (response.body).getReader();
  const chunks = [];
  for (let length = 0; length <= SHOWN_BYTES;) {
    const { value } = await reader.read();
    if (!value) break;
    chunks.push(value);
    length += value.length;
  }
  await reader.cancel();
  const all = new Blob(chunks);
  return { bytes: new Uint8Array(await all.slice(0, SHOWN_BYTES).arrayBuffer()), cut: all.size > SHOWN_BYTES };
}

/**
 * Reads the very bytes. Through a batch, the browser would round a JSON value's long numbers.
 * @param {string} key @param {AbortSignal} signal @returns {Promise<Value>}
 */
async function readValue(key, signal) {
  const { bytes, cut } = await firstBytes(await call(`/v1/cache/${encodeURIComponent(key)}`, { signal }));
  try {
    // As a stream, it forgives a last character that the cut has split.
    const text = new TextDecoder("utf-8", { fatal: true }).decode(bytes, { stream: cut });
    return { text, remark: cut ? `The first ${size(SHOWN_BYTES)}.` : undefined };
  } catch {
    const text = Array.from(bytes.slice(0, SHOWN_AS_HEX), (byte) => byte.toString(16).padStart(2, "0")).join(" ");
    return { text, remark: "It is not text. These are its first bytes, in hex." };
  }
}

/**
 * The keys to show, and whether there may be more.
 * @param {Search} asked
 * @param {AbortSignal} signal
 */
async function findKeys({ typed, prefix, pages }, signal) {
  const giveUpAt = performance.now() + pages * SEARCH_FOR;
  const wanted = pages * PAGE;
  /** @type {Set<string>} */
  const listed = new Set();
  /** @type {string | null} */
  let cursor = "";
  while (cursor !== null && listed.size <= wanted && performance.now() < giveUpAt) {
    /** @type {Schemas["EntryPage"]} */
    const page = await read("/v1/cache", signal, { prefix, cursor });
    page.entries.forEach(({ key }) => listed.add(key));
    cursor = page.cursor;
  }
  // The key as typed is asked for by name, since the listing may not have reached it.
  const named = [typed, prefix].filter((text) => !NEVER_KEYS.includes(text));
  const keys = new Set([...named, ...[...listed].sort().slice(0, wanted)]);
  return { keys: [...keys], more: cursor !== null || listed.size > wanted };
}

/** @param {AbortSignal} signal */
async function load(signal) {
  const asked = /** @type {Search} */ (search);
  const { keys, more } = await findKeys(asked, signal);
  const measuredAt = Date.now();
  const results = await batch(
    keys.map((key) => ({ op: "get_ttl", key })),
    signal,
  );
  /** @type {Entry[]} */
  const entries = results.map((result, i) => ({ ...result, key: keys[i] })).filter(({ status }) => status === 200);
  for (const entry of entries.filter(({ key, size }) => (size ?? 0) <= SHOWN_BYTES || asked.opened.has(key))) {
    entry.shown = await readValue(entry.key, signal).catch((error) => ({
      remark: `Its value could not be read: ${messageOf(error)}.`,
    }));
  }
  return { asked, entries, more, measuredAt };
}

/** @param {Search} asked @param {string} key */
function deletion(asked, key) {
  const doom = (/** @type {string | undefined} */ doomed) => () => {
    asked.doomed = doomed;
    feed.draw();
  };
  if (asked.doomed !== key) return { button: button("Delete", `Delete ${key}`, doom(key)), question: [] };
  async function remove() {
    await batch([{ op: "delete", key }]);
    asked.doomed = undefined;
    outdateAll();
    await feed.load();
  }
  const confirm = action("Delete it", `Deleting ${key}`, remove, "bad");
  // Keep takes the place of Delete, so that a double click deletes nothing.
  const question = [make("div.controls", "This cannot be undone.", confirm.button), confirm.failure];
  return { button: button("Keep it", `Keep ${key}`, doom(undefined)), question };
}

/** @param {Search} asked @param {Entry} entry @param {number} age */
function entryRow(asked, { key, expires_at, ttl_ms, size: bytes, content_type, groups, notify, shown }, age) {
  const left = (ttl_ms ?? Infinity) - age;
  if (left <= 0) return item(make("code", key), note(`Ended ${instant(expires_at ?? "")}`));
  const deadline = expires_at ? `Ends ${instant(expires_at)}, in ${duration(left, 2)}` : "Never ends";
  const remove = deletion(asked, key);
  function open() {
    asked.opened.add(key);
    feed.ask();
  }
  return item(
    split(make("strong", make("code", key)), remove.button),
    ...remove.question,
    note(
      words(
        deadline,
        size(bytes),
        content_type,
        groups?.length ? `groups: ${groups.join(", ")}` : "no groups",
        notify && "notify",
      ),
    ),
    shown
      ? shown.text && make("pre", shown.text)
      : make("div", button("Show the value", `Show the value of ${key}`, open)),
    shown?.remark && note(shown.remark),
  );
}

/** @param {Awaited<ReturnType<typeof load>>} found */
function view({ asked, entries, more, measuredAt }) {
  const total = `${entries.length ? plural(entries.length, "entry", "entries") : "No entry"}${more ? " so far" : ""}`;
  function goOn() {
    asked.pages += 1;
    feed.ask();
  }
  return [
    note(total, ...(asked.prefix ? [" under ", make("code", asked.prefix)] : [])),
    ...entries.map((entry) => entryRow(asked, entry, Date.now() - measuredAt)),
    more && make("div", button("Look for more", "Look for more", goOn)),
  ];
}

// No timer repeats it: reading a value counts as a hit, and keeps Redis from evicting it.
const feed = new Feed({ idle: () => !search, load, every: () => Infinity, views: { entries: view } });

const form = find("#entries-form");
form.onsubmit = () => {
  const typed = field(form, "text").value;
  // People type a prefix as a pattern, or paste it with spaces. A key that is just as typed still comes first.
  const prefix = typed.trim().replace(/\*$/, "");
  search = { typed, prefix, pages: 1, opened: new Set() };
  feed.ask();
};

// The panels that come from the eviction report: memory, findings and the largest prefixes.

/**
 * @import { Answer } from "curfew-answers"
 * @typedef {Answer<"/v1/admin/eviction">} Report
 */

import { call, read } from "./api.js";
import { badge, bar, figures, item, make, note, rows, split } from "./dom.js";
import { Feed } from "./feed.js";
import { MINUTE, SECOND, count, plural, size, title, words } from "./format.js";

/** @param {Report["nodes"][number]} node */
function nodeRow(node) {
  const share = node.max_memory ? (node.used_memory ?? 0) / node.max_memory : null;
  const used = `${size(node.used_memory)} ${share === null ? "used" : `of ${size(node.max_memory)}`}`;
  return item(
    split(make("strong", used), note(share === null ? "no known limit" : `${Math.round(share * 100)}%`)),
    share !== null && bar("meter", "Memory used", share, share >= 0.9 ? "warn" : ""),
    note(words([node.server, node.version].join(" ").trim(), node.address)),
    figures({
      "Keys in Redis": count(node.keys),
      Expired: count(node.expired_keys),
      Evicted: count(node.evicted_keys),
    }),
    note(node.policy && make("code", `${node.policy}: `), node.meaning),
  );
}

/** @param {Report} report */
function memoryView({ nodes, memory_holders, event_log_bytes, explanation }) {
  const holders = memory_holders.map(({ kind, bytes, how_to_free }) =>
    item(split(make("strong", title(kind)), size(bytes)), how_to_free),
  );
  return [
    ...nodes.map(nodeRow),
    note(`Event log: ${size(event_log_bytes)}`),
    make("details.muted", make("summary", "What holds the memory"), ...holders),
    make("details.muted", make("summary", "Why memory falls later than entries end"), explanation),
  ];
}

/** @param {Report["findings"][number]} finding */
const findingRow = ({ code, severity, detail, fix }) =>
  item(split(make("strong", title(code)), badge(severity)), note(detail), make("pre", fix));

/** @param {Report} report */
function prefixesView({ top_prefixes }) {
  const largest = Math.max(1, ...top_prefixes.map(({ bytes }) => bytes));
  const row = (/** @type {Report["top_prefixes"][number]} */ { prefix, keys, bytes }) => {
    const name = prefix ? make("code", prefix) : note("no prefix");
    return make(
      "div",
      split(name, note(words(plural(keys, "key"), size(bytes)))),
      bar("meter", "Size beside the largest", bytes / largest),
    );
  };
  return [...rows(top_prefixes, row, "The cache is empty."), top_prefixes.length > 0 && note("From a sample.")];
}

const report = new Feed({
  load: (signal) => read("/v1/admin/eviction", signal),
  // Each report samples up to 25,000 keys.
  every: () => MINUTE,
  views: {
    memory: memoryView,
    findings: ({ findings }, { old }) =>
      rows(findings, findingRow, old ? "Not known at present." : "Nothing needs attention."),
    prefixes: prefixesView,
  },
});

// The metrics name the findings too, and cost little. They tell within seconds when to read the report again.
new Feed({
  async load(signal) {
    const metrics = await (await call("/metrics", { signal })).text();
    return (
      metrics
        .match(/^curfew_finding\{.*/gm)
        ?.sort()
        .join() ?? ""
    );
  },
  every: () => 5 * SECOND,
  compare: (before, after) => before !== after && report.outdate(),
  views: {},
});

// The list of sweeps, and the form that starts one: a dry run first, and then a confirmation.

/**
 * @import { Schemas } from "curfew-answers"
 * @typedef {Schemas["Sweep"]} Sweep
 */

import { callSweeps, read } from "./api.js";
import { TONES, badge, bar, failure, field, find, item, make, note, rows, split } from "./dom.js";
import { Feed, action, outdateAll } from "./feed.js";
import { MINUTE, SECOND, count, instant, plural, size, words } from "./format.js";
import { addRuleFields } from "./rules.js";

const ENDED_SHOWN = 3;
/** How long a dry run's count is good enough to confirm. */
const CONFIRM_WITHIN = 5 * MINUTE;

/** These stay on the page however many sweeps end after them. @type {Map<string, Sweep>} */
const cancelledHere = new Map();

const isRunning = (/** @type {Sweep} */ sweep) => sweep.state === "running";

/** @param {Schemas["SweepPlan"]} plan */
export function describe({ dry_run, action, select, scope, set, pattern }) {
  const which = { all: "all", expired: "ended", no_expiry: "permanent" }[select];
  const what = scope === "redis" ? "Redis keys" : "entries";
  return [dry_run && "dry run: ", `${action} ${which} ${what} in `, set && "the set ", make("code", set ?? pattern)];
}

/** @param {Sweep} sweep */
function newDeadline({ action, expires_at, jitter }) {
  const deadline = expires_at ? instant(expires_at) : "never";
  return action === "expire" && words(`New deadline: ${deadline}`, jitter && `jitter ${jitter}`);
}

/** @param {Sweep} sweep */
function sweepRow(sweep) {
  const { id, state, scanned, matched, changed, bytes, progress, started_at, schedule, error } = sweep;
  const cancel = action("Cancel", `Cancel sweep ${id}`, async () => {
    cancelledHere.set(id, await callSweeps("DELETE", `/${id}`));
    await list.load();
  });
  return item(
    split(make("span", make("strong", `Sweep ${id} `), badge(state)), isRunning(sweep) && cancel.button),
    make("p", ...describe(sweep)),
    note(words(`Started ${instant(started_at)}${schedule ? ` by the schedule ${schedule}` : ""}`, newDeadline(sweep))),
    bar("progressbar", `Sweep ${id}`, progress, TONES[state]),
    note(
      words(
        `${count(scanned)} scanned`,
        `${count(matched)} matched`,
        changed != null && `${count(changed)} changed`,
        size(bytes),
      ),
    ),
    failure(error),
    isRunning(sweep) && cancel.failure,
  );
}

/**
 * Every running sweep, and those that ended last, the newest first.
 * @param {Sweep[]} sweeps
 */
function listView(sweeps) {
  const endOf = (/** @type {Sweep} */ sweep) => Date.parse(sweep.finished_at ?? "");
  const ended = sweeps.filter((sweep) => !isRunning(sweep)).sort((a, b) => endOf(b) - endOf(a));
  const shown = [...sweeps.filter(isRunning), ...ended.slice(0, ENDED_SHOWN)].filter(
    ({ id }) => !cancelledHere.has(id),
  );
  return rows(
    [...shown, ...cancelledHere.values()].sort((a, b) => Number(b.id) - Number(a.id)),
    sweepRow,
    "No sweep has run.",
  );
}

/** @type {Feed<Sweep[]>} */
const list = new Feed({
  load: async (signal) => (await read("/v1/admin/sweeps", signal)).sweeps,
  every: (sweeps) => (sweeps.some(isRunning) ? SECOND : 5 * SECOND),
  compare(before, after) {
    const known = new Set(before.filter((sweep) => !isRunning(sweep)).map(({ id }) => id));
    if (after.some((sweep) => !isRunning(sweep) && !known.has(sweep.id) && sweep.changed !== 0)) outdateAll();
  },
  views: { sweeps: listView },
});

const form = find("#sweep-form");
const readRule = addRuleFields(form);

/**
 * The plan that the reader is trying. What they confirm is this very plan, so any change to the form drops it.
 * @typedef {{plan: object, dryRun?: Promise<Sweep>, endedAt?: number, started?: Sweep}} Trial
 * @type {Trial | undefined}
 */
let trial;

/** @param {Trial} tried @param {Sweep} dryRun */
function trialView(tried, dryRun) {
  const { id, state, matched, bytes, sample, progress } = dryRun;
  if (tried.started) return [make("p", `Started as sweep ${tried.started.id}.`)];
  if (state === "running")
    return [note(`Counting: ${count(matched)} so far.`), bar("progressbar", "Dry run", progress)];
  if (state !== "done") return [failure(dryRun.error ?? "The dry run was cancelled.")];
  if (matched === 0)
    return [make("p", "Nothing matches ", make("code", dryRun.pattern), ", so there is nothing to sweep.")];
  if (Date.now() - (tried.endedAt ?? 0) > CONFIRM_WITHIN)
    return [note("That dry run is too old to go by. Run it again.")];

  const entries = plural(matched, "entry", "entries");
  const text = dryRun.action === "delete" ? `Delete ${entries}` : `Change ${entries}`;
  async function start() {
    tried.started = await callSweeps("POST", "", { body: tried.plan });
    await list.load();
  }
  const confirm = action(text, `${text} as in dry run ${id}`, start, "bad");
  const deadline = newDeadline(dryRun);
  return [
    make("p", make("strong", `${entries} (${size(bytes)})`), matched === 1 ? " matches:" : " match, such as:"),
    make("pre", sample.toSorted().join("\n")),
    deadline && note(deadline),
    note("Nothing has changed yet. The sweep takes whatever matches when it runs, and cannot be undone."),
    make("div.controls", confirm.button),
    confirm.failure,
  ];
}

const trialFeed = new Feed({
  idle: () => !trial,
  async load(signal) {
    const tried = /** @type {Trial} */ (trial);
    // It is started once, however often this is read. After a failure, the reader starts it again.
    tried.dryRun ??= callSweeps("POST", "?wait=1s", { body: { ...tried.plan, dry_run: true } });
    let dryRun = await tried.dryRun;
    if (isRunning(dryRun)) dryRun = await callSweeps("GET", `/${dryRun.id}`, { signal });
    if (!isRunning(dryRun)) tried.endedAt ??= Date.now();
    tried.dryRun = Promise.resolve(dryRun);
    return { tried, dryRun };
  },
  every: ({ dryRun }) => (isRunning(dryRun) ? SECOND : Infinity),
  views: { "new-sweep": ({ tried, dryRun }) => (tried === trial ? trialView(tried, dryRun) : [note("Counting…")]) },
});

form.oninput = () => {
  find(".rule-fields", form).hidden = field(form, "action").value !== "expire";
  trial = undefined;
  trialFeed.ask();
};

form.onsubmit = async () => {
  const [action, select, pattern] = ["action", "select", "pattern"].map((name) => field(form, name).value.trim());
  trial = { plan: { action, select, pattern, ...(action === "expire" && readRule()) } };
  await trialFeed.ask();
  list.load();
};

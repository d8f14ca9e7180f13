// The panels that list schedules, group rules and webhooks.

/** @import { Schemas } from "curfew-answers" */

import { read } from "./api.js";
import { badge, failure, item, make, note, rows, split } from "./dom.js";
import { Feed } from "./feed.js";
import { MINUTE, SECOND, count, instant, words } from "./format.js";
import { describe } from "./sweeps.js";

/** @param {Schemas["Schedule"]} schedule */
function scheduleRow({ name, cron, sweep, next_run, last_run, last_sweep, last_state }) {
  const last = last_sweep
    ? words(`Last run: sweep ${last_sweep}`, last_run && instant(last_run))
    : "It has not run yet";
  return item(
    split(make("strong", name), last_state && badge(last_state)),
    note(make("code", cron), " · ", ...describe(sweep)),
    note(last),
    note(`Next ${instant(next_run)}`),
  );
}

/** @param {Schemas["Group"]} group */
function groupRow({ name, expires, cron, at, anchor, tz, grace, grace_ms, next_cutoff }) {
  return item(
    make("strong", name),
    note(words(cron ?? at ?? expires, anchor && `from ${anchor}`, tz, grace_ms > 0 && `grace ${grace}`)),
    note(next_cutoff ? `Next ${instant(next_cutoff)}` : "It has passed"),
  );
}

/** @param {Schemas["WebhookStatus"]} webhook */
function webhookRow({ name, backlog, last_success, last_error, refused_event }) {
  const state = backlog ? make("span.badge.warn", `${count(backlog)} waiting`) : make("span.badge.good", "up to date");
  return item(
    split(make("strong", name), state),
    note(last_success ? `Last delivery ${instant(last_success)}` : "Nothing delivered yet"),
    failure(last_error),
    refused_event && note(`It refuses event ${refused_event.id}, for `, make("code", refused_event.key)),
  );
}

new Feed({
  load: (signal) => read("/v1/admin/schedules", signal),
  every: () => 5 * SECOND,
  views: { schedules: ({ schedules }) => rows(schedules, scheduleRow, "No sweep is scheduled.") },
});

new Feed({
  load: (signal) => read("/v1/groups", signal),
  // There may be very many.
  every: () => MINUTE,
  views: { groups: ({ groups }) => rows(groups, groupRow, "No group has a rule.") },
});

new Feed({
  load: (signal) => read("/v1/admin/webhooks", signal),
  every: () => 5 * SECOND,
  views: { webhooks: ({ webhooks }) => rows(webhooks, webhookRow, "No webhook is configured.") },
});

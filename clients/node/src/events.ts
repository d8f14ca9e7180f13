// Follows the event log by polling, through outages.
import { setTimeout as sleep } from "node:timers/promises";
import { type Fields, valueOf } from "./answers.js";
import { UnavailableError } from "./errors.js";
import { query } from "./requests.js";
import type { Transport } from "./transport.js";
import type { EventOptions, EventPage } from "./types.js";

const WAIT_MS = 25_000;
const OUTAGE_PAUSE_MS = 1000;

export async function* follow<T>(
  transport: Transport,
  { after, prefix, signal }: EventOptions,
): AsyncGenerator<EventPage<T>, void> {
  const stopped = () => transport.closed || signal?.aborted;
  // The first poll does not wait, so that "now" becomes a cursor before a retry could move it.
  let waitMs = 0;
  while (!stopped()) {
    let page: Fields;
    try {
      const target = "/v1/events" + query({ after, prefix: prefix || undefined, wait: waitMs });
      page = (await transport.send("read", { method: "GET", target, waitMs, signal })).json();
    } catch (error) {
      if (stopped()) return;
      if (!(error instanceof UnavailableError)) throw error;
      transport.logger.warn(`Still following Curfew's events: ${error.message}`);
      await sleep(OUTAGE_PAUSE_MS);
      continue;
    }
    waitMs = WAIT_MS;
    if (page.cursor === after) continue;
    after = page.cursor;
    const events = page.events.map((event) => {
      return {
        id: event.id,
        key: event.key,
        expiresAt: new Date(event.expires_at!),
        value: valueOf(event) as T | undefined,
      };
    });
    yield { events, cursor: page.cursor };
  }
}

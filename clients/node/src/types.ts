// What calls take and what they return.

/** Text such as "15m", or milliseconds, as everywhere in JavaScript. */
export type Duration = string | number;
export type Instant = string | Date;

export interface Options {
  /** The bearer token, if Curfew asks for one. */
  token?: string;
  /** Milliseconds that one attempt waits for its answer; 5,000 by default. */
  timeout?: number;
  /** Milliseconds that a call is retried during an outage; 3,000 by default. */
  retryFor?: number;
  /** Where to say that a call went on without Curfew; the console by default. */
  logger?: { warn(message: string): void };
}

/** When an entry ends. Each is the parameter of that name in Curfew's manual. */
export interface Timing {
  /** A word such as "midnight", "hour", "month", "never" or "keep". */
  expires?: string;
  ttl?: Duration;
  at?: Instant;
  cron?: string;
  tz?: string;
  anchor?: Instant;
  until?: Instant;
  jitter?: Duration;
  from?: Instant;
}

/** When an entry ends, and what else a write says about it. */
export interface Rule extends Timing {
  stale?: Duration;
  groups?: readonly string[];
  notify?: boolean;
}

export interface ReadOptions {
  /** Lets a replica answer from its own copy, if that was confirmed this recently. */
  maxAge?: Duration;
}

export interface RememberOptions extends Rule, ReadOptions {
  /** How long others wait for a load before one of them loads too; 10 s by default. */
  hold?: Duration;
}

export interface Addition {
  /** 1 by default. */
  by?: number;
  /** Makes a repeat count once, which lets the client retry when an answer is lost. */
  idempotencyKey?: string;
}

export interface IncrementOptions extends Rule, Addition {
  max?: number;
  min?: number;
}

export type WindowName = "minute" | "hour" | "day" | "week" | "month" | "quarter" | "year";

/** A quota's limit for each window, and whose calendar counts. */
export interface Limits extends Partial<Record<WindowName, number>> {
  tz?: string;
  anchor?: Instant;
}

export interface ChargeOptions extends Limits, Addition {
  /** For a refund, which has a negative `by`: when the charge was made. */
  from?: Instant;
}

/** When an entry ends, and how long that was from the answer. Both are null if it never does. */
export interface Deadline {
  expiresAt: Date | null;
  ttlMs: number | null;
}

/** A counter after an increment. `remaining` is null if the call gave no limit. */
export interface Count extends Deadline {
  value: number;
  remaining: number | null;
}

export interface QuotaWindow {
  max: number;
  value: number;
  remaining: number;
  resetsAt: Date;
}

export type Windows = Partial<Record<WindowName, QuotaWindow>>;

export interface EventOptions {
  /** A saved cursor, or "now". By default, events start at the oldest that is kept. */
  after?: string | null;
  prefix?: string;
  /** Ends the loop. */
  signal?: AbortSignal;
}

/** The end of an entry that was written with `notify`. */
export interface ExpiryEvent<T = unknown> {
  id: string;
  key: string;
  expiresAt: Date;
  /** Its last value, unless that was over 64 KiB. */
  value: T | undefined;
}

/** Handle the events, and then save the cursor. It also moves past other keys' events. */
export interface EventPage<T = unknown> {
  events: ExpiryEvent<T>[];
  cursor: string;
}
